//! Purging what is older than the horizon.

use diesel::prelude::*;
use diesel_async::RunQueryDsl;

use crate::postgres::Conn;
use crate::postgres::statement::statement;

/// Purges up to `limit` rows of each kind. Returns how many went.
pub async fn purge(mut conn: &Conn, limit: i64) -> QueryResult<usize> {
    statement!("purge").bind("limit", limit).execute(&mut conn).await
}
