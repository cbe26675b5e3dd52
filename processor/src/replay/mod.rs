//! Runs part of the stream through ingest again, beside live traffic.

pub mod catch_up;

use std::ops::Range;

use async_nats::jetstream::stream::Stream;

use crate::broker::{self, reader};
use crate::ingest::{self, Mode, Outcome, Webhook};
use crate::store::{Conn, End, progress};

/// Each batch commits by itself, so it is safe to interrupt and to repeat.
pub async fn run(
    conn: &mut Conn,
    stream: &Stream,
    range: Range<i64>,
    mode: &Mode,
    mut on_batch: impl FnMut(&[Webhook], Outcome),
) -> anyhow::Result<()> {
    if range.is_empty() {
        return Ok(());
    }
    let (identity, commits) = (broker::identity(stream), mode.end == End::Commit);
    let mut batches = reader::read(stream, range.clone());
    while let Some(webhooks) = batches.recv().await.transpose()? {
        let Some(last) = webhooks.last().and_then(|webhook| webhook.stream_seq) else { continue };
        let outcome = ingest::ingest(conn, &webhooks, mode).await?;
        if commits {
            broker::shred(stream, &outcome.erased_webhooks).await?;
            progress::record(conn, &identity, std::slice::from_ref(&(range.start..last + 1))).await?;
        }
        on_batch(&webhooks, outcome);
    }
    if commits {
        // What the stream no longer holds counts as done, or it would be sought for ever.
        progress::record(conn, &identity, &[range]).await?;
    }
    Ok(())
}
