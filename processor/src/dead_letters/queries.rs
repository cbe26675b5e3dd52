//! Reading, settling and discarding dead letters.

use bustia_rules::item::DeadLetter;
use chrono::{DateTime, Utc};
use diesel::prelude::*;
use diesel_async::RunQueryDsl;
use serde::Serialize;

use crate::postgres::Conn;
use crate::postgres::functions::{length_of_bytes, part_of_bytes};
use crate::postgres::schema::dead_letter_rows::{
    self as letters, digest, id, mentions, occurred_at, parked_at, raw, reason, stream_seq,
};
use crate::postgres::schema::retried_letters;

#[derive(Queryable, Serialize)]
pub struct Parked {
    pub id: i64,
    pub stream_seq: Option<i64>,
    pub reason: String,
    pub parked_at: DateTime<Utc>,
    pub occurred_at: DateTime<Utc>,
    pub bytes: i32,
}

/// Newest first, from `highest` down.
pub async fn list(mut conn: &Conn, highest: i64, limit: i64) -> QueryResult<Vec<Parked>> {
    let page = letters::table.filter(raw.is_not_null()).filter(id.le(highest)).order(id.desc()).limit(limit);
    page.select((id, stream_seq, reason, parked_at, occurred_at, length_of_bytes(raw).assume_not_null()))
        .load(&mut conn)
        .await
}

/// How many wait in all, and how many of those are newer than `highest`.
pub async fn counts(mut conn: &Conn, highest: i64) -> QueryResult<(i64, i64)> {
    let waiting = letters::table.filter(raw.is_not_null());
    Ok((
        waiting.count().get_result(&mut conn).await?,
        waiting.filter(id.gt(highest)).count().get_result(&mut conn).await?,
    ))
}

/// Where the page before the one at `highest` starts.
pub async fn start_of_newer(mut conn: &Conn, highest: i64, page_size: i64) -> QueryResult<Option<i64>> {
    let newer = letters::table.filter(raw.is_not_null()).filter(id.gt(highest)).order(id).limit(page_size);
    Ok(newer.select(id).load::<i64>(&mut conn).await?.pop())
}

pub async fn find(conn: &Conn, wanted: i64) -> QueryResult<Option<Parked>> {
    Ok(list(conn, wanted, 1).await?.pop().filter(|letter| letter.id == wanted))
}

pub async fn bytes(mut conn: &Conn, wanted: i64, at_most: i32) -> QueryResult<Vec<u8>> {
    let letter = letters::table.find(wanted).filter(raw.is_not_null());
    letter.select(part_of_bytes(raw, 1, at_most).assume_not_null()).get_result(&mut conn).await
}

pub async fn ids(mut conn: &Conn) -> QueryResult<Vec<i64>> {
    letters::table.filter(raw.is_not_null()).order(id).select(id).load(&mut conn).await
}

/// After a retry: removes the letter unless it is among those refused again.
pub async fn settle(mut conn: &Conn, retried: i64, refused_again: &[DeadLetter]) -> QueryResult<usize> {
    let refused: Vec<_> = refused_again.iter().map(|letter| letter.digest.0.as_slice()).collect();
    let stored = letters::table.find(retried).filter(digest.ne_all(refused));
    let noting = diesel::insert_into(retried_letters::table).values(stored.clone().select(digest));
    noting.into_columns(retried_letters::digest).on_conflict_do_nothing().execute(&mut conn).await?;
    diesel::delete(stored).execute(&mut conn).await
}

/// The digest stays, so that a replay does not park the item again.
pub async fn discard(mut conn: &Conn, ids: Vec<i64>) -> QueryResult<usize> {
    let emptied = (raw.eq(None::<Vec<u8>>), reason.eq("discarded"), mentions.eq(Vec::<String>::new()));
    diesel::update(letters::table.filter(id.eq_any(ids)).filter(raw.is_not_null()))
        .set(emptied)
        .execute(&mut conn)
        .await
}
