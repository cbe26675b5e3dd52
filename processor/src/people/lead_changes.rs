//! Changes to leads that are yet to be announced. A trigger notes them, so that those made in SQL count too.

use bustia_rules::party::PersonId;
use diesel::dsl::exists;
use diesel::prelude::*;
use diesel_async::RunQueryDsl;

use crate::postgres::Conn;
use crate::postgres::functions::set_config;
use crate::postgres::schema::{lead_changes, leads};

/// Holds for the changes that the transaction makes from here on.
pub async fn set_muted(mut conn: &Conn, is_muted: bool) -> QueryResult<()> {
    let value = if is_muted { "on" } else { "off" };
    diesel::select(set_config("bustia.muted", value, true)).execute(&mut conn).await.map(drop)
}

pub async fn any(mut conn: &Conn) -> QueryResult<bool> {
    diesel::select(exists(lead_changes::table.select(lead_changes::id))).get_result(&mut conn).await
}

/// Removes the oldest notes, and returns each of their leads once, if it still lives. The caller shares the lock
/// on people.
pub async fn take(mut conn: &Conn, limit: i64) -> QueryResult<Vec<PersonId>> {
    use lead_changes::{id, lead_id, table};
    let oldest: Vec<i64> = table.order(id).select(id).limit(limit).load(&mut conn).await?;
    let changed: Vec<PersonId> =
        diesel::delete(table.filter(id.eq_any(oldest))).returning(lead_id).load(&mut conn).await?;
    let living = leads::table.filter(leads::merged_into.is_null()).filter(leads::erased_at.is_null());
    living.filter(leads::id.eq_any(changed)).select(leads::id).load(&mut conn).await
}
