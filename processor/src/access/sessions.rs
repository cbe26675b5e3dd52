//! Console sessions that have been signed out of. Every `serve` must know, and remember through a restart.

use chrono::{DateTime, Utc};
use diesel::dsl::{exists, now};
use diesel::prelude::*;
use diesel_async::RunQueryDsl;

use crate::postgres::Conn;
use crate::postgres::schema::ended_sessions::{expires_at, id, table};

pub async fn end(mut conn: &Conn, session: &str, expiry: DateTime<Utc>) -> QueryResult<usize> {
    diesel::delete(table.filter(expires_at.lt(now))).execute(&mut conn).await?;
    diesel::insert_into(table)
        .values((id.eq(session), expires_at.eq(expiry)))
        .on_conflict_do_nothing()
        .execute(&mut conn)
        .await
}

pub async fn has_ended(mut conn: &Conn, session: &str) -> QueryResult<bool> {
    diesel::select(exists(table.find(session))).get_result(&mut conn).await
}
