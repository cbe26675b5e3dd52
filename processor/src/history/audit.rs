//! Checks that every webhook in the stream's life is stored, parked, waiting, or reported lost.

use async_nats::jetstream::consumer::PullConsumer;
use async_nats::jetstream::stream::Stream;

use super::catch_up::{CatchUp, first_unacked};
use super::losses::Losses;
use super::recovery::Recovery;
use super::rewind;
use crate::alarms::incidents::{self, Extent, IncidentKind};
use crate::archive::Archive;
use crate::ingest::Mode;
use crate::ingest::tables::progress;
use crate::nats::{self, Broker, CONSUMER};
use crate::postgres::{Conn, End, transaction};

/// It lasts as long as one connection to each server does.
pub struct Audit {
    pub stream: Stream,
    pub catch_up: CatchUp,
    recovery: Recovery,
    losses: Losses,
    has_run: bool,
}

impl Audit {
    pub fn new(stream: Stream, archive: Option<Archive>, quiet: Mode) -> Self {
        let catch_up = CatchUp::new(Mode { stream: Some(nats::identity(&stream)), ..quiet.clone() });
        let recovery = Recovery::new(archive, quiet);
        Self { stream, catch_up, recovery, losses: Losses::default(), has_run: false }
    }

    /// Returns the processors' consumer, which it makes if need be. It fails if the stream has changed
    /// under webhooks that were already fetched.
    pub async fn run(
        &mut self,
        broker: &Broker,
        conn: &mut Conn,
        on_progress: impl Fn(),
    ) -> anyhow::Result<PullConsumer> {
        let identity = nats::identity(&self.stream);
        let known = match progress::of(conn, &identity).await? {
            Some(known) => known,
            None => meet_stream(conn, &self.stream).await.map(|()| Default::default())?,
        };
        self.stream = broker.stream().await?;
        anyhow::ensure!(nats::identity(&self.stream) == identity, "the stream was recreated");
        anyhow::ensure!(
            !rewind::mend(conn, &mut self.stream, &known, !self.has_run).await?,
            "the stream went back"
        );
        self.has_run = true;

        let consumer = nats::durable_consumer(&self.stream, &broker.namespace, known.first_gap()).await?;
        let delivered = consumer.cached_info().delivered.stream_sequence;
        let is_ahead = |stream: &Stream| delivered > stream.cached_info().state.last_sequence;
        if is_ahead(&self.stream)
            && self.stream.cached_info().config.num_replicas == 1
            && is_ahead(&broker.stream().await?)
        {
            self.stream.delete_consumer(CONSUMER).await?;
            anyhow::bail!("the consumer was ahead of the stream");
        }

        let is_archive_spent = self.recovery.run(conn, &self.stream, &known, &on_progress).await?;

        // Read again, since all that the consumer shows as acked was committed before it said so.
        let known = progress::of(conn, &identity).await?.unwrap_or_default();
        let first_held = self.losses.look(broker, conn, &self.stream, &known).await?;
        if is_archive_spent {
            self.losses.report(conn, &identity).await?;
        }
        let forgotten = first_held.map_or(0..0, |first| first..first_unacked(&known, consumer.cached_info()));
        self.catch_up.run(broker, conn, &self.stream, forgotten, on_progress).await?;
        Ok(consumer)
    }
}

/// If this database knew another stream, that one is gone, with whatever in it was not yet processed.
async fn meet_stream(conn: &mut Conn, stream: &Stream) -> anyhow::Result<()> {
    let identity = nats::identity(stream);
    transaction(conn, End::Commit, async |conn| {
        let is_first_to_meet_it = progress::begin(conn, &identity).await?;
        if let Some(since) = progress::of_other_streams(conn, &identity)
            .await?
            .into_iter()
            .max()
            .filter(|_| is_first_to_meet_it)
        {
            tracing::error!("the stream was recreated: what the old one held unprocessed is lost");
            let until = Some(bustia_shared::stream::created_at(stream));
            incidents::record(conn, IncidentKind::Recreated, Extent { webhooks: None, since, until }).await?;
        }
        Ok(())
    })
    .await
}
