//! The queue of files to copy from Meta.

use std::time::Duration;

use bustia_rules::event::MediaInfo;
use chrono::{DateTime, Utc};
use diesel::data_types::PgInterval;
use diesel::dsl::{exists, now};
use diesel::prelude::*;
use diesel_async::RunQueryDsl;

use crate::people::rows::{Message, MessageDetail};
use crate::postgres::schema::{media, media_trash, messages};
use crate::postgres::statement::statement;
use crate::postgres::{Conn, wake};
use crate::queue::claims::{Claim, DEPTH_COUNTED, Depth};

/// A reason for giving up that raises no alarm, since the operator chose it.
pub const TOO_LARGE: &str = "the file is over BUSTIA_MEDIA_MAX_BYTES";

#[derive(Clone, Queryable, QueryableByName, Selectable, serde::Serialize)]
#[diesel(table_name = media)]
pub struct MediaRow {
    pub wamid: String,
    pub position: i16,
    pub media_id: String,
    pub mime_type: Option<String>,
    pub filename: Option<String>,
    pub sha256: Option<String>,
    pub path: String,
    pub state: String,
    pub size: Option<i64>,
    pub attempts: i32,
    pub last_error: Option<String>,
    pub occurred_at: DateTime<Utc>,
    #[serde(skip)]
    pub offered_at: Option<DateTime<Utc>>,
    #[serde(skip)]
    claim: Option<i64>,
}

pub struct Copied {
    pub size: u64,
    /// In hex.
    pub sha256: String,
}

pub struct NotCopied {
    pub error: String,
    /// It is no fault of the file, so the attempt is not counted.
    pub token_refused: bool,
    /// None if it has failed for good.
    pub retry_in: Option<Duration>,
}

impl From<MediaRow> for MediaInfo {
    fn from(
        MediaRow { position, state, mime_type, filename, size, sha256, last_error, .. }: MediaRow,
    ) -> Self {
        Self { position, state, mime_type, filename, size, sha256, last_error }
    }
}

pub async fn claim(mut conn: &Conn, claim: Claim, limit: i64) -> QueryResult<Vec<MediaRow>> {
    let claiming =
        statement!("claim_media").bind("claim", claim.number).bind("seconds", claim.length.as_secs_f64());
    claiming.bind("limit", limit).load(&mut conn).await
}

/// This and the next return whether the claim still held. If the message was erased while its file was being
/// copied, the file goes to the trash instead.
pub async fn mark_stored(mut conn: &Conn, row: &MediaRow, copied: &Copied) -> QueryResult<bool> {
    use media::{claim, last_error, sha256, size, state, token_refused};
    let file = (state.eq("stored"), size.eq(copied.size.cast_signed()), sha256.eq(&copied.sha256));
    let settled = (claim.eq(None::<i64>), last_error.eq(None::<&str>), token_refused.eq(false));
    let count = diesel::update(media::table.find((&row.wamid, row.position)).filter(claim.eq(row.claim)))
        .set((file, settled))
        .execute(&mut conn)
        .await?;
    if !diesel::select(exists(media::table.find((&row.wamid, row.position))))
        .get_result::<bool>(&mut conn)
        .await?
    {
        let trashed = diesel::insert_into(media_trash::table).values(media_trash::path.eq(&row.path));
        trashed.on_conflict_do_nothing().execute(&mut conn).await?;
    }
    Ok(count > 0)
}

pub async fn postpone(mut conn: &Conn, row: &MediaRow, failure: &NotCopied) -> QueryResult<bool> {
    use media::{attempts, claim, last_error, next_attempt_at, state, token_refused};
    let wait = PgInterval::from_microseconds(failure.retry_in.unwrap_or_default().as_micros() as i64);
    let change = (
        claim.eq(None::<i64>),
        last_error.eq(&failure.error),
        token_refused.eq(failure.token_refused),
        attempts.eq(attempts - i32::from(failure.token_refused)),
        state.eq(if failure.retry_in.is_some() { "pending" } else { "failed" }),
        next_attempt_at.eq(now.into_sql::<diesel::sql_types::Timestamptz>() + wait),
    );
    diesel::update(media::table.find((&row.wamid, row.position)).filter(claim.eq(row.claim)))
        .set(change)
        .execute(&mut conn)
        .await
        .map(|count| count > 0)
}

/// A restart may have brought a new token.
pub async fn retry_refused_now(mut conn: &Conn) -> QueryResult<usize> {
    let refused = media::table.filter(media::token_refused).filter(media::claim.is_null());
    diesel::update(refused).set(media::next_attempt_at.eq(now)).execute(&mut conn).await
}

pub async fn depth(mut conn: &Conn) -> QueryResult<Depth> {
    // A file that was never tried is due from when it was queued, so the index gives the oldest first.
    let waiting = media::table.filter(media::state.eq("pending")).order(media::next_attempt_at);
    let count = waiting.select(media::attempts).limit(DEPTH_COUNTED).execute(&mut conn).await?;
    Ok(Depth {
        waiting: count as i64,
        oldest: waiting.select(media::occurred_at).first(&mut conn).await.optional()?,
    })
}

/// Leaves out those of a message that its sender deleted.
pub async fn of_messages(mut conn: &Conn, wamids: Vec<&str>) -> QueryResult<Vec<MediaRow>> {
    let shown =
        messages::table.filter(messages::wamid.eq_any(wamids)).filter(messages::payload.is_not_null());
    let shown: Vec<String> = shown.select(messages::wamid.assume_not_null()).load(&mut conn).await?;
    let files = media::table.filter(media::wamid.eq_any(shown)).order((media::wamid, media::position));
    files.select(MediaRow::as_select()).load(&mut conn).await
}

/// The latest first.
pub async fn in_states(mut conn: &Conn, states: &[&str], limit: i64) -> QueryResult<Vec<MediaRow>> {
    let files = media::table.filter(media::state.eq_any(states)).order((
        media::occurred_at.desc(),
        media::wamid,
        media::position,
    ));
    files.limit(limit).select(MediaRow::as_select()).load(&mut conn).await
}

/// Gives files that are not stored a new round of attempts, from now: those of the messages given, or all.
pub async fn retry(mut conn: &Conn, wamids: Option<&[String]>) -> QueryResult<usize> {
    use media::{attempts, claim, next_attempt_at, state, wamid};
    let mut waiting =
        diesel::update(media::table).filter(state.ne("stored")).filter(claim.is_null()).into_boxed();
    if let Some(wamids) = wamids {
        waiting = waiting.filter(wamid.eq_any(wamids));
    }
    let count = waiting
        .set((state.eq("pending"), attempts.eq(0), next_attempt_at.eq(now)))
        .execute(&mut conn)
        .await?;
    wake::processors(conn).await?;
    Ok(count)
}

pub async fn with_files(conn: &Conn, messages: Vec<Message>) -> QueryResult<Vec<MessageDetail>> {
    let files = of_messages(conn, messages.iter().map(|message| message.wamid.as_str()).collect()).await?;
    let detail = |message: Message| {
        let files: Vec<MediaInfo> =
            files.iter().filter(|row| row.wamid == message.wamid).cloned().map(Into::into).collect();
        MessageDetail { media: files.first().cloned(), files, message }
    };
    Ok(messages.into_iter().map(detail).collect())
}
