//! Never twice, across a restore. Each call is logged in NATS after its claim has committed and before it is made,
//! so a call that the journal has and the database lacks was forgotten, and may have gone.

use super::journal_place::{self as known, Place};
use crate::nats::{self, Broker, send_journal};
use crate::postgres::Conn;

/// Bounds the transaction, for a database that is far behind.
const ENTRIES_AT_ONCE: usize = 200;

/// Runs in the caller's transaction, under the lock on sending. Nothing may be claimed until it returns true.
pub async fn catch_up(broker: &Broker, conn: &Conn, origin: &str) -> anyhow::Result<bool> {
    let (place, journal) = (known::place(conn).await?, broker.send_journal().await?);
    let (stream, end) = (nats::identity(&journal), nats::end_of(&journal));
    let is_continued = stream == place.stream && place.next_seq <= end;

    // With the journal gone, only the database that wrote it can be trusted. A staging copy ends up here.
    let is_copy = !place.origin.is_empty() && place.origin != origin;
    let mut doubted = if is_copy && !is_continued { known::doubt_all_queued(conn).await? } else { 0 };

    let (mut next_seq, mut calls) = (if is_continued { place.next_seq } else { 1 }, Vec::new());
    for _ in 0..ENTRIES_AT_ONCE {
        if next_seq >= end {
            break;
        }
        let found = send_journal::entry_from(&journal, next_seq).await?;
        next_seq = found.as_ref().map_or(end, |(_, after)| *after);
        calls.extend(found.into_iter().flat_map(|(entry, _)| entry.calls));
    }
    doubted += known::doubt_forgotten(conn, &calls).await?;
    if doubted > 0 {
        tracing::warn!(
            sends = doubted,
            "the database was restored or copied; sends that may have gone will not be sent again"
        );
    }
    known::advance(conn, &place, &Place { stream, next_seq, origin: origin.into() }).await?;
    Ok(next_seq >= end)
}
