//! Changes to leads that are yet to be announced. A trigger notes them, so that those made in SQL count too.

use std::collections::{BTreeMap, BTreeSet};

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

/// Removes the oldest notes, and returns the fields that changed in each of their leads, if it still lives. The caller
/// shares the lock on people.
pub async fn take(mut conn: &Conn, limit: i64) -> QueryResult<BTreeMap<PersonId, BTreeSet<String>>> {
    use lead_changes::{fields, id, lead_id, table};
    let oldest: Vec<i64> = table.order(id).select(id).limit(limit).load(&mut conn).await?;
    let notes: Vec<(PersonId, Vec<String>)> =
        diesel::delete(table.filter(id.eq_any(oldest))).returning((lead_id, fields)).load(&mut conn).await?;
    let living = leads::table.filter(leads::merged_into.is_null()).filter(leads::erased_at.is_null());
    let noted = living.filter(leads::id.eq_any(notes.iter().map(|(lead, _)| *lead).collect::<Vec<_>>()));
    let living: Vec<PersonId> = noted.select(leads::id).load(&mut conn).await?;

    let mut changed = BTreeMap::<_, BTreeSet<_>>::new();
    for (lead, names) in notes.into_iter().filter(|(lead, _)| living.contains(lead)) {
        changed.entry(lead).or_default().extend(names);
    }
    Ok(changed)
}
