//! Notices, each kept once.

use diesel::QueryResult;

use super::Conn;
use super::sql::{sql, to_json};
use crate::domain::item::{Item, Notice};
use crate::domain::time::Period;

/// A notice, and the first and last time at which a batch saw it.
pub struct Seen<'a> {
    pub item: &'a Item,
    pub notice: &'a Notice,
    pub times: Period,
}

/// `rows` must be sorted by digest, each once. Returns how many are new.
pub async fn upsert(conn: &Conn, rows: &[Seen<'_>]) -> QueryResult<usize> {
    if rows.is_empty() {
        return Ok(0);
    }
    let mentions = rows.iter().map(|row| to_json(&row.item.keys)).collect::<QueryResult<Vec<_>>>()?;
    let written: Vec<bool> = sql(
        "insert into bustia.notices as n
             (digest, field, kind, about_account, account_id, phone_number_id, occurred_at, last_seen_at, payload, mentions)
         select digest, field, kind, about_account, account_id, phone_number_id, first, last, payload::jsonb,
                array(select distinct json_array_elements_text(mentions::json))
         from unnest($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)
              batch (digest, field, kind, about_account, account_id, phone_number_id, first, last, payload, mentions)
         on conflict (digest) do update
         set occurred_at = least(n.occurred_at, excluded.occurred_at), last_seen_at = greatest(n.last_seen_at, excluded.last_seen_at)
         where excluded.occurred_at < n.occurred_at or excluded.last_seen_at > n.last_seen_at
         returning xmax = 0",
    )
    .column(rows, |row| row.notice.digest.0.as_slice())
    .column(rows, |row| row.notice.field.as_str())
    .column(rows, |row| row.notice.kind.as_deref())
    .column(rows, |row| row.notice.about_account)
    .column(rows, |row| row.notice.account_id.as_deref())
    .column(rows, |row| row.notice.phone_number_id.as_deref())
    .column(rows, |row| row.times.since)
    .column(rows, |row| row.times.until)
    .column(rows, |row| row.notice.payload.as_str())
    .bind(mentions)
    .load(conn)
    .await?;
    Ok(written.into_iter().filter(|is_new| *is_new).count())
}
