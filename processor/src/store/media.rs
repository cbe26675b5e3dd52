//! The queue of files to copy from Meta, and of files to delete.

use std::time::Duration;

use diesel::QueryResult;
use serde::Deserialize;

use super::Conn;
use super::sql::sql;
use crate::domain::digest::Digest;
use crate::domain::message::{Media, Message};

#[derive(Deserialize)]
pub struct MediaRow {
    pub wamid: String,
    pub media_id: String,
    pub mime_type: Option<String>,
    pub filename: Option<String>,
    pub sha256: Option<String>,
    pub path: String,
    pub state: String,
    pub size: Option<i64>,

    pub attempts: i32,
    pub last_error: Option<String>,
}

/// Nothing that a sender chose becomes a path, and the same message always has the same one.
pub fn path_of(wamid: &str) -> String {
    let mut path = hex::encode(Digest::of(&[wamid.as_bytes()]).0);
    path.insert(2, '/');
    path
}

/// `rows` must be sorted by wamid.
pub async fn enqueue(conn: &Conn, rows: &[(&Message, &Media)]) -> QueryResult<usize> {
    if rows.is_empty() {
        return Ok(0);
    }
    sql("insert into bustia.media (wamid, path, occurred_at, media_id, mime_type, filename, sha256)
         select * from unnest($1, $2, $3, $4, $5, $6, $7) on conflict do nothing")
    .column(rows, |(message, _)| message.wamid.as_str())
    .column(rows, |(message, _)| path_of(&message.wamid))
    .column(rows, |(message, _)| message.occurred_at)
    .column(rows, |(_, media)| media.id.as_str())
    .column(rows, |(_, media)| media.mime_type.as_deref())
    .column(rows, |(_, media)| media.filename.as_deref())
    .column(rows, |(_, media)| media.sha256.as_deref())
    .execute(conn)
    .await
}

/// Leases one due row. If the worker dies it comes due again by itself.
pub async fn claim(conn: &Conn, lease: Duration) -> QueryResult<Option<MediaRow>> {
    let claim = sql("update bustia.media set attempts = attempts + 1, next_attempt_at = now() + make_interval(secs => $1)
                     where wamid = (select wamid from bustia.media where state = 'pending' and next_attempt_at <= now()
                                    order by next_attempt_at limit 1 for update skip locked)
                     returning *");
    Ok(claim.bind(lease.as_secs_f64()).records(conn).await?.pop())
}

/// If the message was erased while its file was being copied, the file goes to the trash instead.
pub async fn mark_stored(conn: &Conn, row: &MediaRow, size: u64, sha256: &str) -> QueryResult<usize> {
    sql("with stored as (update bustia.media set state = 'stored', size = $2, sha256 = $3, last_error = null, token_refused = false
                         where wamid = $1 returning 1)
         insert into bustia.media_trash select $4 where not exists (select from stored) on conflict do nothing")
    .bind(row.wamid.as_str())
    .bind(size as i64)
    .bind(sha256)
    .bind(row.path.as_str())
    .execute(conn)
    .await
}

/// With no `retry_in`, the copy has failed for good.
pub async fn postpone(
    conn: &Conn,
    wamid: &str,
    error: &str,
    token_refused: bool,
    retry_in: Option<Duration>,
) -> QueryResult<usize> {
    sql("update bustia.media
         set last_error = $2, token_refused = $3, attempts = attempts - $3::int, state = case when $4 is null then 'failed' else state end,
             next_attempt_at = now() + make_interval(secs => coalesce($4, 0))
         where wamid = $1")
    .bind(wamid)
    .bind(error)
    .bind(token_refused)
    .bind(retry_in.map(|wait| wait.as_secs_f64()))
    .execute(conn)
    .await
}

/// A restart may have brought a new token.
pub async fn retry_refused_now(conn: &Conn) -> QueryResult<usize> {
    sql("update bustia.media set next_attempt_at = now() where token_refused").execute(conn).await
}

pub async fn of_messages(conn: &Conn, wamids: Vec<&str>) -> QueryResult<Vec<MediaRow>> {
    sql("select * from bustia.media where wamid = any($1)").bind(wamids).records(conn).await
}

pub async fn trash(conn: &Conn, limit: i64) -> QueryResult<Vec<String>> {
    sql("select path from bustia.media_trash limit $1").bind(limit).load(conn).await
}

pub async fn forget_trash(conn: &Conn, paths: Vec<String>) -> QueryResult<usize> {
    sql("delete from bustia.media_trash where path = any($1)").bind(paths).execute(conn).await
}
