//! Finds webhooks that neither the database nor the stream holds.

use std::time::{Duration, Instant};

use async_nats::jetstream::stream::Stream;
use bustia_rules::sequences::{self, Sequences};
use chrono::{DateTime, Utc};

use crate::alarms::incidents::{self, Extent, IncidentKind};
use crate::ingest::tables::progress::{self, Progress};
use crate::nats::{self, Broker};
use crate::postgres::{Conn, End, transaction};

/// A processor may have had the webhook in hand when it left the stream, and be about to commit it.
const GRACE: Duration = Duration::from_secs(3);
const GAPS_PER_LOOK: usize = 200;

#[derive(Default)]
pub struct Losses {
    absent: Vec<Absence>,
}

struct Absence {
    sequences: Sequences,
    first_seen: Instant,
    since: Option<DateTime<Utc>>,
    until: DateTime<Utc>,
}

impl Losses {
    /// Looks at the start of each gap.
    pub async fn look(
        &mut self,
        broker: &Broker,
        conn: &mut Conn,
        stream: &Stream,
        known: &Progress,
    ) -> anyhow::Result<()> {
        let end = nats::end_of(stream);
        let mut shredded = None;
        for gap in known.gaps(&(1..end)).into_iter().take(GAPS_PER_LOOK) {
            let next = nats::first_from(stream, gap.start.unsigned_abs()).await?;
            let held_from = next.as_ref().map_or(end, |next| next.sequence.cast_signed()).min(gap.end);

            let is_noted = |absence: &Absence| absence.sequences.contains(&gap.start);
            if held_from == gap.start || self.absent.iter().any(is_noted) {
                continue;
            }
            let shredded = match &shredded {
                Some(shredded) => shredded,
                None => {
                    let all = shredded.insert(broker.shredded(stream).await?);
                    progress::write_off(conn, &nats::identity(stream), all).await?;
                    &*all
                }
            };
            for sequences in sequences::without(&(gap.start..held_from), shredded) {
                let until = next.as_ref().map_or_else(Utc::now, |next| next.time);
                self.absent.push(Absence::new(stream, known, sequences, until).await?);
            }
        }
        Ok(())
    }

    /// Raises the alarm for those that have stayed missing.
    pub async fn report(&mut self, conn: &mut Conn, stream: &str) -> anyhow::Result<()> {
        let lasting = self.absent.extract_if(.., |absence| absence.first_seen.elapsed() >= GRACE);
        for absence in lasting.collect::<Vec<_>>() {
            absence.report(conn, stream).await?;
        }
        Ok(())
    }
}

impl Absence {
    async fn new(
        stream: &Stream,
        known: &Progress,
        sequences: Sequences,
        until: DateTime<Utc>,
    ) -> anyhow::Result<Self> {
        let before = nats::first_from(stream, sequences.start.unsigned_abs() - 1).await?;
        let before = before
            .filter(|before| before.sequence < sequences.start.unsigned_abs())
            .map(|before| before.time);
        let last_committed = known.landmark.filter(|landmark| landmark.sequence < sequences.start);
        Ok(Self {
            first_seen: Instant::now(),
            since: before.or(last_committed.map(|landmark| landmark.received_at)),
            until,

            sequences,
        })
    }

    async fn report(self, conn: &mut Conn, stream: &str) -> anyhow::Result<()> {
        transaction(conn, End::Commit, async |conn| {
            let lost = progress::lock(conn, stream).await?.gaps(&self.sequences);
            if !lost.is_empty() {
                let webhooks = sequences::count(&lost);
                tracing::error!(
                    webhooks,
                    from = self.sequences.start,
                    "the database lacks webhooks that the stream no longer holds"
                );
                progress::write_off(conn, stream, &lost).await?;
                let extent = Extent { webhooks: Some(webhooks), since: self.since, until: Some(self.until) };
                incidents::record(conn, IncidentKind::Removed, extent).await?;
            }
            Ok(())
        })
        .await
    }
}
