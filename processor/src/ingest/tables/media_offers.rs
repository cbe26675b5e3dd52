//! Notes the files that webhooks name, for `media/` to copy after the commit.

use bustia_rules::digest::Digest;
use bustia_rules::message::{Media, Merged, MessageItem};
use chrono::{DateTime, Utc};
use diesel::prelude::*;
use diesel_async::RunQueryDsl;

use crate::postgres::Conn;
use crate::postgres::statement::statement;
use crate::postgres::wake::WAKE_CHANNEL;

/// A file that a webhook names.
pub struct Offered<'a> {
    message: &'a MessageItem,
    position: i16,
    file: &'a Media,
    at: DateTime<Utc>,
}

impl<'a> Offered<'a> {
    pub fn by(row: &Merged<'a>) -> impl Iterator<Item = Self> + use<'a> {
        let (message, at) = (row.best, row.received_at);
        let files = row.content().into_iter().flat_map(|content| &content.media);
        files.zip(0..).map(move |(file, position)| Self { message, position, file, at })
    }
}

/// Nothing that a sender chose becomes a path, and the same file always has the same one.
fn path_of(wamid: &str, position: i16) -> String {
    let mut path = hex::encode(Digest::of(&[wamid.as_bytes()]).0);
    path.insert(2, '/');
    if position == 0 { path } else { format!("{path}-{position}") }
}

/// `rows` must be sorted by wamid.
pub async fn enqueue(mut conn: &Conn, rows: &[Offered<'_>]) -> QueryResult<usize> {
    if rows.is_empty() {
        return Ok(0);
    }
    statement!("add_media")
        .column("wamid", rows, |row| row.message.wamid.as_str())
        .column("position", rows, |row| row.position)
        .column("path", rows, |row| path_of(&row.message.wamid, row.position))
        .column("occurred_at", rows, |row| row.message.occurred_at)
        .column("offered_at", rows, |row| row.at)
        .column("media_id", rows, |row| row.file.id.as_str())
        .column("mime_type", rows, |row| row.file.mime_type.as_deref())
        .column("filename", rows, |row| row.file.filename.as_deref())
        .column("checksum", rows, |row| row.file.sha256.as_deref())
        .bind("channel", WAKE_CHANNEL)
        .execute(&mut conn)
        .await
}
