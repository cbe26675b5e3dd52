//! Checks that every webhook in the stream's life is stored, parked, waiting, or reported lost.

use async_nats::jetstream::consumer::PullConsumer;
use async_nats::jetstream::stream::Stream;

use super::catch_up::webhooks::{Webhooks, first_unacked};
use super::losses::Losses;
use super::rewind;
use crate::alarms::incidents::{self, Extent, IncidentKind};
use crate::archive::Archive;
use crate::ingest::Mode;
use crate::ingest::tables::progress;
use crate::nats::{self, Broker, CONSUMER};
use crate::postgres::statement::statement;
use crate::postgres::{Conn, End, transaction};

/// It lasts as long as one connection to each server does.
pub struct Audit {
    pub stream: Stream,
    pub catch_up: Webhooks,
    losses: Losses,
    has_run: bool,
}

impl Audit {
    pub fn new(stream: Stream, archive: Option<Archive>, quiet: Mode) -> Self {
        Self { stream, catch_up: Webhooks::new(archive, quiet), losses: Losses::default(), has_run: false }
    }

    /// Returns the processors' consumer, which it makes if need be. It fails if the stream has changed
    /// under webhooks that were already fetched.
    pub async fn run(&mut self, broker: &Broker, conn: &mut Conn) -> anyhow::Result<PullConsumer> {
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

        // Read again, since all that the consumer shows as acked was committed before it said so.
        let known = progress::of(conn, &identity).await?.unwrap_or_default();
        self.losses.look(broker, conn, &self.stream, &known).await?;
        let webhooks =
            self.catch_up.run(conn, &self.stream, first_unacked(&known, consumer.cached_info())).await?;
        if webhooks > 0 {
            tracing::warn!(
                webhooks,
                "the database was behind the stream, as after a restore, and has caught up"
            );
        }
        if self.catch_up.has_read_all() {
            self.losses.report(conn, &identity).await?;
        }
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
            statement!("note_former_streams").bind("present", identity.as_str()).run(conn).await?;
            rewind::journal_waiting_events(conn).await?;
            let until = Some(bustia_shared::stream::created_at(stream));
            incidents::record(conn, IncidentKind::Recreated, Extent { webhooks: None, since, until }).await?;
        }
        Ok(())
    })
    .await
}
