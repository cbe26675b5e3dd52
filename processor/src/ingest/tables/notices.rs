//! Notices, each kept once.

use std::collections::HashMap;

use bustia_rules::item::{Item, Notice};
use bustia_rules::time::Period;
use diesel::prelude::*;
use diesel_async::RunQueryDsl;

use crate::postgres::Conn;
use crate::postgres::schema::notices;
use crate::postgres::statement::statement;
use crate::postgres::types::to_json;

/// A notice, and the first and last time at which a batch saw it.
pub struct Seen<'a> {
    pub item: &'a Item,
    pub notice: &'a Notice,
    pub times: Period,
}

#[derive(QueryableByName)]
#[diesel(table_name = notices)]
pub struct NewNotice {
    pub id: i64,
    pub digest: Vec<u8>,
}

/// `rows` must be sorted by digest, each once.
pub async fn upsert(mut conn: &Conn, rows: &[Seen<'_>]) -> QueryResult<Vec<NewNotice>> {
    if rows.is_empty() {
        return Ok(Vec::new());
    }
    let mentions = rows.iter().map(|row| to_json(&row.item.keys)).collect::<QueryResult<Vec<_>>>()?;
    statement!("upsert_notices")
        .column("digest", rows, |row| row.notice.digest.0.as_slice())
        .column("field", rows, |row| row.notice.field.as_str())
        .column("kind", rows, |row| row.notice.kind.as_deref())
        .column("about_account", rows, |row| row.notice.about_account)
        .column("account_id", rows, |row| row.notice.account_id.as_deref())
        .column("phone_number_id", rows, |row| row.notice.phone_number_id.as_deref())
        .column("first", rows, |row| row.times.since)
        .column("last", rows, |row| row.times.until)
        .column("payload", rows, |row| row.notice.payload.as_str())
        .bind("mentions", mentions)
        .load(&mut conn)
        .await
}

/// By digest.
pub async fn ids(mut conn: &Conn, digests: Vec<&[u8]>) -> QueryResult<HashMap<Vec<u8>, i64>> {
    let rows = notices::table.filter(notices::digest.eq_any(digests)).select((notices::digest, notices::id));
    Ok(rows.load::<(Vec<u8>, i64)>(&mut conn).await?.into_iter().collect())
}
