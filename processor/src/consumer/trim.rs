//! Keeps processed history from blocking live traffic: near the size limit the oldest acked webhooks
//! go, and never one that is unacked or has yet to be archived.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use bustia_shared::throttle::Throttle;
use tokio::sync::Notify;

use super::Consumer;
use crate::archive::archive_state;
use crate::history::deletion::{TRIM_ABOVE_PERCENT, TRIM_TO_PERCENT};
use crate::ingest::tables::progress;
use crate::jobs::{Job, Next};
use crate::nats;

/// A small stream can fill between two ticks, so each hundredth of its size also prompts a look.
const LOOKS_PER_FILL: u64 = 100;
const TICK: Duration = Duration::from_secs(2);
const WHILE_ARCHIVING: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct Trimmer {
    bytes_until_look: AtomicU64,
    look: Arc<Notify>,
    pub waits_for_archive: Arc<Notify>,
    log: Throttle,
}

/// The database's own word, since after a restore it still needs webhooks that were acked.
#[derive(Default)]
struct Committed {
    stream: String,
    below: u64,
    /// None if there is no archive.
    archived_below: Option<u64>,
}

impl Committed {
    /// The last answer serves during an outage, when room in the stream matters most.
    async fn refresh(&mut self, consumer: &Consumer, stream: String) {
        if stream != self.stream {
            *self = Self { stream, ..Self::default() };
        }
        if let Ok(conn) = consumer.database.pooled().await
            && let Ok(known) = progress::of(&conn, &self.stream).await
            && let Ok(archive) = archive_state::find(&conn).await
        {
            let archived = archive.map(|state| state.copied_below(&self.stream).unsigned_abs());
            self.archived_below = archived.or(consumer.archive.as_ref().map(|_| 0));
            self.below = known.unwrap_or_default().first_gap().unsigned_abs();
        }
    }
}

pub struct TrimJob<'a> {
    consumer: &'a Consumer,
    committed: Committed,
}

impl<'a> TrimJob<'a> {
    pub fn new(consumer: &'a Consumer) -> Self {
        Self { consumer, committed: Committed::default() }
    }
}

impl Job for TrimJob<'_> {
    const NAME: &'static str = "trim";
    const HAS_SHORT_TURNS: bool = true;

    fn may_run(&self) -> bool {
        self.consumer.gate.owns_stream()
    }

    async fn turn(&mut self) -> anyhow::Result<Next> {
        let trimmer = &self.consumer.trimmer;
        nats::in_time(trimmer.trim(self.consumer, &mut self.committed)).await?;
        Ok(Next::OnBell(trimmer.look.clone(), TICK))
    }
}

impl Trimmer {
    pub fn acked(&self, bytes: u64) {
        let left = self.bytes_until_look.load(Ordering::Relaxed).saturating_sub(bytes);
        self.bytes_until_look.store(left, Ordering::Relaxed);
        if left == 0 {
            self.look.notify_one();
        }
    }

    async fn trim(&self, consumer: &Consumer, committed: &mut Committed) -> anyhow::Result<()> {
        let stream = consumer.nats.broker().await?.stream().await?;

        let (state, config) = (&stream.cached_info().state, &stream.cached_info().config);
        let limit = u64::try_from(config.max_bytes).unwrap_or(u64::MAX);
        self.bytes_until_look.store(limit / LOOKS_PER_FILL, Ordering::Relaxed);
        let has_room = state.bytes <= limit / 100 * TRIM_ABOVE_PERCENT;
        if !has_room || !consumer.activity.is_idle() {
            committed.refresh(consumer, nats::identity(&stream)).await;
        }
        if has_room {
            return Ok(());
        }
        let Some(durable) = nats::consumer_info(&stream).await? else { return Ok(()) };
        let excess =
            (state.bytes - limit / 100 * TRIM_TO_PERCENT).div_ceil(state.bytes / state.messages.max(1));
        let processed_below = committed.below.min(durable.ack_floor.stream_sequence + 1);
        let could_keep_from = (state.first_sequence + excess).min(processed_below);
        let keep_from = could_keep_from.min(committed.archived_below.unwrap_or(u64::MAX));
        if keep_from < could_keep_from {
            self.waits_for_archive.notify_one();
            tokio::time::sleep(WHILE_ARCHIVING).await;
            self.look.notify_one();
        }
        if keep_from > state.first_sequence.max(1) {
            let purged = stream.purge().sequence(keep_from).await?.purged;
            if self.log.allows() {
                tracing::info!(purged, "the stream is near its size limit: trimming processed history");
            }
            // The count rested on the average size, so look again.
            self.look.notify_one();
        }
        Ok(())
    }
}
