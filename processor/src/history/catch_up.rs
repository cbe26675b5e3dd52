//! Fills a restored or empty database. A webhook is acked only after its commit, so one that is acked and
//! missing here was forgotten. Its events went out the first time, so now they are muted.

use async_nats::jetstream::consumer::Info;
use async_nats::jetstream::stream::Stream;
use bustia_rules::sequences::{self, Sequences};
use bustia_shared::throttle::Throttle;

use crate::alarms::incidents::{self, Extent, IncidentKind};
use crate::ingest::tables::progress::{self, Progress};
use crate::ingest::{Mode, Worklist, policy};
use crate::nats::{self, Broker, reader};
use crate::postgres::Conn;
use crate::postgres::locks::Lock;
use crate::privacy::scrub::Scrubber;

/// NATS's ack floor can run ahead of messages that still await their ack (nats-server#5727), and catching
/// up would mute their events. So it is believed only if more are missing below it than are waiting.
pub fn first_unacked(known: &Progress, consumer: &Info) -> i64 {
    let above_floor = consumer.ack_floor.stream_sequence.cast_signed() + 1;
    let gaps = known.gaps(&(1..above_floor));
    let may_be_waiting = sequences::count(&gaps) <= consumer.num_ack_pending as i64;
    gaps.first().filter(|_| may_be_waiting).map_or(above_floor, |gap| gap.start)
}

pub struct CatchUp {
    mode: Mode,
    /// Kept between runs, with the few items that must wait, so that they hold up no live traffic.
    worklist: Worklist,
}

impl CatchUp {
    pub fn new(mode: Mode) -> Self {
        Self { mode, worklist: Worklist::default() }
    }

    /// Why some of it is left.
    pub fn hindrance(&self) -> Option<&'static str> {
        self.worklist.hindrance()
    }

    /// `on_progress` is called for as long as it works or waits.
    pub async fn run(
        &mut self,
        broker: &Broker,
        conn: &mut Conn,
        stream: &Stream,
        acked: Sequences,
        on_progress: impl Fn(),
    ) -> anyhow::Result<()> {
        if self.worklist.due_at().is_some() {
            return self.store(broker, conn, stream).await;
        }
        if acked.is_empty() {
            return Ok(());
        }
        // One processor catches up. The others wait, or they would announce old customers as new leads.
        Lock::CatchUp.wait_for(conn, &on_progress).await?;
        let gaps = progress::of(conn, &nats::identity(stream)).await?.unwrap_or_default().gaps(&acked);
        if let Some((first, last)) = gaps.first().zip(gaps.last()) {
            let range = first.start..last.end;
            note_muted_events(conn, stream, &range, sequences::count(&gaps)).await?;
            let (mut batches, log, mut done) = (reader::read(stream, range.clone()), Throttle::default(), 0);
            while let Some(mut webhooks) = batches.recv().await.transpose()? {
                on_progress();
                if log.allows() {
                    let (from, through) = (range.start, range.end - 1);
                    tracing::warn!(
                        from,
                        through,
                        done,
                        "the database is behind the stream, as after a restore: catching up with events muted"
                    );
                }
                webhooks.retain(|webhook| {
                    gaps.iter().any(|gap| webhook.stream_seq.is_some_and(|seq| gap.contains(&seq)))
                });
                done += webhooks.len();
                self.worklist.add(webhooks);
                self.store(broker, conn, stream).await?;
            }
            tracing::info!(webhooks = done, "caught up");
        }
        Ok(Lock::CatchUp.release(conn).await?)
    }

    async fn store(&mut self, broker: &Broker, conn: &mut Conn, stream: &Stream) -> anyhow::Result<()> {
        let done = self.worklist.run(conn, &self.mode).await?;
        if self.worklist.is_crowded() {
            // They stay gaps, for a later run.
            self.worklist.drop_waiting();
        }
        Scrubber { conn, broker, stream, mode: &self.mode }.after_ingest(done.to_cut()).await
    }
}

/// Before the work, so that a crash in the middle of it hides nothing.
async fn note_muted_events(
    conn: &Conn,
    stream: &Stream,
    range: &Sequences,
    webhooks: i64,
) -> anyhow::Result<()> {
    if policy::read(conn).await?.wanted_events.is_empty() {
        return Ok(());
    }
    let time_of = async |sequence: i64| {
        anyhow::Ok(nats::first_from(stream, sequence.unsigned_abs()).await?.map(|found| found.time))
    };
    let extent = Extent {
        webhooks: Some(webhooks),
        since: time_of(range.start).await?,
        until: time_of(range.end - 1).await?,
    };
    // Work that was left, or cut off, comes back here and is no new incident.
    if !incidents::covers(conn, IncidentKind::Muted, extent).await? {
        incidents::record(conn, IncidentKind::Muted, extent).await?;
    }
    Ok(())
}
