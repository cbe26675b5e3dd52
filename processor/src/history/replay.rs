//! Runs part of the stream through ingest again, beside live traffic.

use async_nats::jetstream::stream::Stream;

use crate::broker::{self, Broker, reader};
use crate::domain::sequences::Sequences;
use crate::ingest::{Done, Mode, Worklist};
use crate::store::{Conn, End};

/// Each batch commits by itself, so it is safe to interrupt and to repeat. Given a `shredder`, it takes
/// erased people's webhooks out of the stream as it meets them.
pub async fn run(
    conn: &mut Conn,
    stream: &Stream,
    shredder: Option<&Broker>,
    range: Sequences,
    mode: &Mode,
    mut on_done: impl FnMut(&Done),
) -> anyhow::Result<()> {
    let mode =
        Mode { stream: Some(broker::identity(stream)).filter(|_| mode.end == End::Commit), ..mode.clone() };
    let (mut batches, mut worklist) = (reader::read(stream, range), Worklist::default());
    loop {
        let batch = batches.recv().await.transpose()?;
        let is_last = batch.is_none();
        worklist.add(batch.unwrap_or_default());
        // What must wait is left for the end, unless it piles up.
        let waits = is_last || worklist.is_crowded();
        let done = if waits { worklist.finish(conn, &mode).await } else { worklist.run(conn, &mode).await }?;
        if let Some(broker) = shredder.filter(|_| mode.end == End::Commit) {
            broker.shred(stream, &done.erased_webhooks()).await?;
        }
        on_done(&done);
        if is_last {
            return Ok(());
        }
    }
}
