//! Items that could not be applied.

use chrono::{DateTime, Utc};
use diesel::QueryResult;
use serde::{Deserialize, Serialize};

use super::Conn;
use super::sql::{sql, to_json};
use crate::domain::item::{DeadLetter, Item};

#[derive(Deserialize, Serialize)]
pub struct Parked {
    pub id: i64,
    pub stream_seq: Option<i64>,
    pub reason: String,
    pub parked_at: DateTime<Utc>,
    pub occurred_at: DateTime<Utc>,
    pub bytes: i64,
}

/// `rows` must be sorted by digest. Returns the stream sequence of each that is new.
pub async fn park(conn: &Conn, rows: &[(&Item, &DeadLetter)]) -> QueryResult<Vec<Option<i64>>> {
    if rows.is_empty() {
        return Ok(Vec::new());
    }
    let mentions = rows.iter().map(|(item, _)| to_json(&item.keys)).collect::<QueryResult<Vec<_>>>()?;
    sql("insert into bustia.dead_letter_rows (digest, stream_seq, reason, raw, occurred_at, mentions)
         select digest, stream_seq, reason, raw, occurred_at, array(select json_array_elements_text(mentions::json))
         from unnest($1, $2, $3, $4, $5, $6) batch (digest, stream_seq, reason, raw, occurred_at, mentions)
         on conflict (digest) do nothing
         returning stream_seq")
    .column(rows, |(_, letter)| letter.digest.0.as_slice())
    .column(rows, |(item, _)| item.stream_seq)
    .column(rows, |(_, letter)| letter.reason.as_str())
    .column(rows, |(_, letter)| letter.raw.as_slice())
    .column(rows, |(item, _)| item.at)
    .bind(mentions)
    .load(conn)
    .await
}

/// Newest first, from `id` down.
pub async fn list(conn: &Conn, id: i64, limit: i64) -> QueryResult<Vec<Parked>> {
    sql("select id, stream_seq, reason, parked_at, occurred_at, length(raw) as bytes
         from bustia.dead_letter_rows where raw is not null and id <= $1 order by id desc limit $2")
    .bind(id)
    .bind(limit)
    .records(conn)
    .await
}

pub async fn find(conn: &Conn, id: i64) -> QueryResult<Option<Parked>> {
    Ok(list(conn, id, 1).await?.pop().filter(|letter| letter.id == id))
}

pub async fn raw(conn: &Conn, id: i64, max_bytes: i32) -> QueryResult<Vec<u8>> {
    sql("select substring(raw for $2) from bustia.dead_letters where id = $1")
        .bind(id)
        .bind(max_bytes)
        .one(conn)
        .await
}

pub async fn ids(conn: &Conn) -> QueryResult<Vec<i64>> {
    sql("select id from bustia.dead_letters order by id").load(conn).await
}

/// After a retry: removes the letter unless it is among those refused again.
pub async fn settle(conn: &Conn, id: i64, refused_again: &[DeadLetter]) -> QueryResult<usize> {
    sql("delete from bustia.dead_letter_rows where id = $1 and digest <> all($2)")
        .bind(id)
        .column(refused_again, |letter| letter.digest.0.as_slice())
        .execute(conn)
        .await
}

/// The digest stays, so that a replay does not park the item again.
pub async fn discard(conn: &Conn, ids: Vec<i64>) -> QueryResult<usize> {
    sql("update bustia.dead_letter_rows set raw = null, reason = 'discarded', mentions = '{}' where id = any($1) and raw is not null")
        .bind(ids)
        .execute(conn)
        .await
}
