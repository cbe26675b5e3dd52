//! One unbroken connection to the database, and the checks that it agrees with the stream.

use std::time::{Duration, Instant};

use anyhow::Context;
use async_nats::jetstream::stream::Stream;
use bustia_shared::stream::{self, StreamLimits};

use crate::broker::{self, Broker};
use crate::ingest::{self, Mode, Outcome, Webhook};
use crate::privacy::log::Mirror;
use crate::replay::catch_up;
use crate::services::Services;
use crate::store::Conn;

/// A restore need not break the connection, so the checks are also repeated.
const CHECK_EVERY: Duration = Duration::from_secs(3);
/// Past the server's own statement time-out: for a network that drops packets and says nothing.
const WRITE_DEADLINE: Duration = Duration::from_secs(90);

pub struct Session {
    pub broker: Broker,
    pub stream: Stream,
    conn: Conn,
    mode: Mode,
    erasures: Mirror,
    checked_at: Instant,
}

impl Session {
    pub async fn open(services: &Services, limits: &StreamLimits) -> anyhow::Result<Self> {
        let (conn, stream) = tokio::join!(services.open_database(false), current_stream(services, limits));
        let (conn, (broker, stream)) = (conn?, stream?);
        let mode =
            Mode { live_stream: Some(broker::identity(&stream)), ..services.quiet_mode().with_events() };
        let mut session =
            Self { broker, stream, conn, mode, erasures: Mirror::default(), checked_at: Instant::now() };
        session.recover(services).await?;
        services.health.report("PostgreSQL", true);
        Ok(session)
    }

    pub async fn check_if_due(&mut self, services: &Services, limits: &StreamLimits) -> anyhow::Result<()> {
        if self.checked_at.elapsed() < CHECK_EVERY {
            return Ok(());
        }
        let (_, stream) = current_stream(services, limits).await?;
        anyhow::ensure!(
            broker::identity(&stream) == broker::identity(&self.stream),
            "the stream was recreated"
        );
        self.stream = stream;
        self.recover(services).await
    }

    pub async fn write(&mut self, webhooks: &[Webhook]) -> anyhow::Result<Outcome> {
        let writing =
            tokio::time::timeout(WRITE_DEADLINE, ingest::ingest(&mut self.conn, webhooks, &self.mode));
        let outcome =
            writing.await.context("PostgreSQL does not answer")?.context("cannot write to PostgreSQL")?;
        // A late retry from Meta must not put an erased person back on the stream's disk.
        broker::shred(&self.stream, &outcome.erased_webhooks).await?;
        Ok(outcome)
    }

    /// Erasures first, so that catching up cannot bring anyone back.
    async fn recover(&mut self, services: &Services) -> anyhow::Result<()> {
        let consumer = broker::durable_consumer(&self.stream, &self.broker.namespace).await?;
        self.erasures.reconcile(services, &self.broker, &mut self.conn).await?;
        catch_up::run(services, &mut self.conn, &self.stream, consumer.cached_info()).await?;
        self.checked_at = Instant::now();
        Ok(())
    }
}

async fn current_stream(services: &Services, limits: &StreamLimits) -> anyhow::Result<(Broker, Stream)> {
    let found = async {
        let broker = services.broker().await?;
        anyhow::Ok((broker.clone(), stream::ensure(&broker.jetstream, &broker.namespace, limits).await?))
    };
    let found = found.await;
    services.health.report("NATS", found.is_ok());
    found
}
