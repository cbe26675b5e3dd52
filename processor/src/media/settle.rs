//! Records how a copy ended, and tells the destinations that asked.

use bustia_rules::event::{Event, EventType, Particulars};
use bustia_rules::time::Time;

use super::queries::{self, Copied, MediaRow, NotCopied};
use crate::ingest::announce::payloads;
use crate::ingest::policy;
use crate::postgres::Conn;
use crate::postgres::locks::Lock;

/// Runs in the caller's transaction.
pub async fn settle(conn: &Conn, row: &MediaRow, outcome: &Result<Copied, NotCopied>) -> anyhow::Result<()> {
    Lock::Erasure.share_until_commit(conn).await?;
    let (is_settled, kind) = match outcome {
        Ok(copied) => (queries::mark_stored(conn, row, copied).await?, EventType::MediaStored),
        Err(failure) => (
            queries::postpone(conn, row, failure).await? && failure.retry_in.is_none(),
            EventType::MediaFailed,
        ),
    };
    if !is_settled || !kind.is_among(&policy::wanted_types(conn).await?) {
        return Ok(());
    }
    let files = queries::of_messages(conn, vec![&row.wamid]).await?;
    // The file of a message that its sender has deleted is hidden.
    let Some(file) = files.into_iter().find(|file| file.position == row.position) else { return Ok(()) };
    let event = Event {
        wamid: Some(&row.wamid),
        particulars: Some(Particulars::Media { media: file.into() }),
        ..Event::new(kind, Time::now())
    };
    payloads::announce(conn, &[event]).await
}
