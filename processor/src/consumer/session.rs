//! One unbroken connection to each server, and the checks that the database agrees with the stream.

use std::time::{Duration, Instant};

use async_nats::jetstream::consumer::PullConsumer;
use bustia_shared::{bad_setting, stream};
use diesel_async::pooled_connection::PoolableConnection;

use super::Consumer;
use super::own_numbers::OwnNumbers;
use crate::history::audit::Audit;
use crate::ingest::Mode;
use crate::jobs::activity::Activity;
use crate::nats::{self, Broker};
use crate::ownership::TurnedAway;
use crate::postgres::connect::Purpose;
use crate::postgres::migrations;
use crate::postgres::server_check::POOLER_ADVICE;
use crate::postgres::{Conn, connection_info};
use crate::privacy::log::ErasureSync;

/// A restore need not break a connection, so the checks are repeated.
const CHECK_EVERY: Duration = Duration::from_secs(2);
const WHILE_IDLE: Duration = Duration::from_secs(10);

pub struct Session {
    pub broker: Broker,
    pub conn: Conn,
    pub mode: Mode,
    pub audit: Audit,
    pub own_numbers: OwnNumbers,
    pub next_check: Instant,
    checked_at: Instant,
    erasures: ErasureSync,
    nats_connection: u64,
    backend: Option<i32>,
}

impl Session {
    pub async fn open(consumer: &Consumer) -> anyhow::Result<Self> {
        let reach_nats = nats::in_time(async {
            let broker = consumer.nats.broker().await?.clone();
            let connection = broker.connection_number();
            Ok((
                stream::ensure(&broker.jetstream, &broker.namespace, &consumer.limits).await?,
                broker,
                connection,
            ))
        });
        let (postgres, nats) = tokio::join!(consumer.database.check_server(), reach_nats);
        consumer.health.report("PostgreSQL", postgres.is_ok());
        consumer.health.report("NATS", nats.is_ok());
        let ((), (stream, broker, nats_connection)) = (postgres?, nats?);

        consumer
            .setup
            .prepare(&consumer.database)
            .await
            .inspect_err(|_| consumer.health.report("PostgreSQL", false))?;
        let (conn, quiet) = (consumer.database.connect(Purpose::Ingest).await?, consumer.quiet.clone());
        Ok(Self {
            mode: Mode {
                stream: Some(nats::identity(&stream)),
                is_live: true,
                ..quiet.clone().with_events()
            },
            erasures: ErasureSync::new(&consumer.database, &quiet, true),
            audit: Audit::new(stream, consumer.archive.clone(), quiet),
            next_check: Instant::now(),
            checked_at: Instant::now(),
            backend: None,
            own_numbers: OwnNumbers::default(),
            broker,
            conn,
            nats_connection,
        })
    }

    /// In this order: only the stream's own database may touch it, and erasures come before catching up, so
    /// that it cannot bring anyone back.
    pub async fn check(&mut self, consumer: &Consumer) -> anyhow::Result<PullConsumer> {
        let condition = &consumer.condition;
        let found = connection_info::of(&consumer.database, &self.conn).await?;
        if *self.backend.get_or_insert(found.backend) != found.backend {
            bad_setting!("{POOLER_ADVICE}");
        }
        consumer.health.report("PostgreSQL", !found.is_read_only);
        anyhow::ensure!(!found.is_read_only, "the database is read-only");

        if migrations::is_ahead(&self.conn).await? {
            // This stops every job.
            consumer.gate.set_owns_stream(false);
            anyhow::bail!(migrations::TOO_OLD);
        }

        condition.reached(found.id.clone());
        let claimed = nats::in_time(consumer.ownership.acquire(&self.broker, &found.id)).await;
        if claimed.as_ref().err().is_none_or(|error| error.is::<TurnedAway>()) {
            condition.set_turned_away(claimed.is_err());
            consumer.gate.set_owns_stream(claimed.is_ok());
        }
        claimed?;

        self.erasures.reconcile(&self.broker, &self.conn).await?;
        let catching_up = || {
            consumer.health.check_in("consumer");
            condition.working(Some("the database is catching up with the stream"));
        };
        let durable = self.audit.run(&self.broker, &mut self.conn, catching_up).await?;
        (self.checked_at, self.next_check) = (Instant::now(), Instant::now() + CHECK_EVERY);
        Ok(durable)
    }

    /// An idle processor skips most checks, but never the one before it writes.
    pub fn is_check_due(&mut self, activity: &Activity) -> bool {
        let age = self.checked_at.elapsed();
        let may_skip = activity.is_idle() && age < WHILE_IDLE && !self.conn.is_broken();
        if may_skip {
            self.next_check = Instant::now() + CHECK_EVERY;
        }
        age >= CHECK_EVERY && !may_skip
    }

    /// NATS may have been restored while it was away, so that the sequences in hand name other webhooks.
    pub fn ensure_same_connection(&self) -> anyhow::Result<()> {
        anyhow::ensure!(
            self.broker.connection_number() == self.nats_connection,
            "the connection to NATS was lost"
        );
        Ok(())
    }
}
