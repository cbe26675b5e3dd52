//! The evidence about who is who. Callers have locked the people whom they change.

use bustia_rules::link::{End, Evidence, Link};
use bustia_rules::link_set::LinkChanges;
use bustia_rules::party::Key;
use bustia_rules::time::Time;
use diesel::prelude::*;
use diesel_async::RunQueryDsl;

use crate::postgres::Conn;
use crate::postgres::schema::{identities, links};
use crate::postgres::statement::statement;

#[derive(Queryable, Selectable)]
#[diesel(table_name = links)]
struct Row {
    evidence: Evidence,
    key: Key,
    at: Time,
    other: Key,
    other_at: Time,
    account: String,
    last_at: Time,
}

impl From<Row> for Link {
    fn from(Row { evidence, key, at, other, other_at, account, last_at }: Row) -> Self {
        Self { evidence, own: End { key, at }, other: End { key: other, at: other_at }, account, last_at }
    }
}

/// Every link under the keys of the identities that [`around`](super::identities::around) gives.
pub async fn around(mut conn: &Conn, keys: &[&Key]) -> QueryResult<Vec<Link>> {
    if keys.is_empty() {
        return Ok(Vec::new());
    }
    let named = diesel::alias!(identities as named);
    let holders =
        named.filter(named.field(identities::key).eq_any(keys)).select(named.field(identities::person));
    let their_keys = identities::table.filter(identities::person.eq_any(holders)).select(identities::key);
    let rows = links::table.filter(links::key.eq_any(their_keys)).select(Row::as_select());
    Ok(rows.load(&mut conn).await?.into_iter().map(Link::from).collect())
}

pub async fn under(mut conn: &Conn, keys: Vec<&Key>) -> QueryResult<Vec<Link>> {
    if keys.is_empty() {
        return Ok(Vec::new());
    }
    let rows = links::table.filter(links::key.eq_any(keys)).select(Row::as_select());
    Ok(rows.load(&mut conn).await?.into_iter().map(Link::from).collect())
}

pub async fn save(mut conn: &Conn, changes: &LinkChanges) -> QueryResult<usize> {
    let rows: Vec<_> = changes.written.iter().chain(&changes.removed).collect();
    if rows.is_empty() {
        return Ok(0);
    }
    statement!("save_links")
        .column("key", &rows, |link| &link.own.key)
        .column("other", &rows, |link| &link.other.key)
        .column("evidence", &rows, |link| <&str>::from(link.evidence))
        .column("account", &rows, |link| link.account.as_str())
        .column("at", &rows, |link| link.own.at)
        .column("other_at", &rows, |link| link.other.at)
        .column("last_at", &rows, |link| link.last_at)
        .column("is_removed", 0..rows.len(), |index| index >= changes.written.len())
        .execute(&mut conn)
        .await
}
