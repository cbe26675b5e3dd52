//! Leads whose phone was set in SQL. A trigger notes them here, for a processor to follow.

use bustia_rules::party::PersonId;
use diesel::dsl::now;
use diesel::prelude::*;
use diesel_async::RunQueryDsl;

use crate::postgres::Conn;
use crate::postgres::schema::{lead_edits, leads};

pub async fn after(mut conn: &Conn, id: PersonId, limit: i64) -> QueryResult<Vec<PersonId>> {
    use lead_edits::{lead_id, table};
    table.filter(lead_id.gt(id)).order(lead_id).select(lead_id).limit(limit).load(&mut conn).await
}

/// False if another processor came first. The lead is locked before its note goes, since a CRM that is editing
/// it again has found that note, and left none of its own.
pub async fn take(mut conn: &Conn, id: PersonId) -> QueryResult<bool> {
    leads::table.find(id).select(leads::id).for_no_key_update().execute(&mut conn).await?;
    Ok(diesel::delete(lead_edits::table.find(id)).execute(&mut conn).await? > 0)
}

/// The phone of a living lead, if it is pinned.
pub async fn pinned_phone(mut conn: &Conn, id: PersonId) -> QueryResult<Option<String>> {
    let pinned = leads::table
        .find(id)
        .filter(leads::merged_into.is_null())
        .filter(leads::pinned.contains(["phone"].as_slice()));
    Ok(pinned.select(leads::phone).get_result::<Option<String>>(&mut conn).await.optional()?.flatten())
}

/// Hands the column back to ingest, which next writes what it derives.
pub async fn unpin(mut conn: &Conn, id: PersonId, column: &str) -> QueryResult<usize> {
    let pinned = leads::table.find(id).filter(leads::pinned.contains(vec![column]));
    let unpinned = leads::pinned.eq(diesel::dsl::array_remove(leads::pinned, column));
    diesel::update(pinned)
        .set((unpinned, leads::updated_at.eq(now), leads::revision.eq(leads::revision + 1)))
        .execute(&mut conn)
        .await
}
