//! One unbroken connection to each server, and the checks that the database agrees with the stream.

use std::time::{Duration, Instant};

use async_nats::jetstream::consumer::PullConsumer;
use bustia_shared::{bad_setting, stream};
use diesel_async::pooled_connection::PoolableConnection;

use super::Consumer;
use super::own_numbers::OwnNumbers;
use crate::history::audit::Audit;
use crate::history::catch_up::decisions;
use crate::ingest::Mode;
use crate::ingest::screen::erasures;
use crate::ingest::screen::marker::Marker;
use crate::jobs::activity::Activity;
use crate::journal::{Unshipped, state};
use crate::nats::{self, Broker};
use crate::postgres::connect::Purpose;
use crate::postgres::migrations;
use crate::postgres::server_check::POOLER_ADVICE;
use crate::postgres::wake;
use crate::postgres::{Conn, connection_info, in_order};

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
    /// As of the first check. If it changes, the database may have lost what this session committed.
    incarnation: Option<String>,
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
        let conn = consumer.database.connect(Purpose::Ingest).await?;
        let quiet = Mode { needs_journal: true, ..consumer.quiet.clone() };
        // The archive of a copy may be the original's.
        let is_copy = state::read(&conn).await?.copied_at.is_some();
        let archive = consumer.archive.clone().filter(|_| !is_copy);
        Ok(Self {
            mode: Mode {
                stream: Some(nats::identity(&stream)),
                is_live: true,
                ..quiet.clone().with_events()
            },
            incarnation: None,
            audit: Audit::new(stream, archive, quiet),
            next_check: Instant::now(),
            checked_at: Instant::now(),
            backend: None,
            own_numbers: OwnNumbers::default(),
            broker,
            conn,
            nats_connection,
        })
    }

    /// Only the log's own database may touch the stream, and only once it has caught up.
    pub async fn check(&mut self, consumer: &Consumer) -> anyhow::Result<PullConsumer> {
        let condition = &consumer.condition;
        let (found, is_ahead) =
            in_order!(connection_info::of(&consumer.database, &self.conn), migrations::is_ahead(&self.conn))?;
        if *self.backend.get_or_insert(found.backend) != found.backend {
            bad_setting!("{POOLER_ADVICE}");
        }
        consumer.health.report("PostgreSQL", !found.is_read_only);
        anyhow::ensure!(!found.is_read_only, "the database is read-only");

        if is_ahead {
            // This stops every job.
            consumer.gate.set_owns_stream(false);
            anyhow::bail!(migrations::TOO_OLD);
        }

        condition.reached(found.id.clone());
        let is_slow = async {
            loop {
                tokio::time::sleep(CHECK_EVERY).await;
                consumer.health.check_in("consumer");
                condition.working(Some("the database is catching up with the log"));
            }
        };
        let durable =
            tokio::select! { durable = self.catch_up(consumer) => durable?, never = is_slow => never };
        (self.checked_at, self.next_check) = (Instant::now(), Instant::now() + CHECK_EVERY);
        Ok(durable)
    }

    async fn catch_up(&mut self, consumer: &Consumer) -> anyhow::Result<PullConsumer> {
        let caught_up = decisions::as_owner(&consumer.gate.journal, &consumer.quiet).await;
        let is_turned_away = caught_up
            .as_ref()
            .is_err_and(|error| matches!(error.downcast_ref(), Some(Unshipped::TurnedAway(_))));
        if caught_up.is_ok() || is_turned_away {
            consumer.condition.set_turned_away(is_turned_away);
            consumer.gate.set_owns_stream(!is_turned_away);
        }
        let state = caught_up?;
        anyhow::ensure!(
            *self.incarnation.get_or_insert(state.incarnation.clone()) == state.incarnation,
            "the database was restored"
        );
        Marker::open_all(&erasures::keys(&self.conn).await?, consumer.quiet.erasure_secret.as_ref())?;

        let durable = self.audit.run(&self.broker, &mut self.conn).await?;
        if !state.has_webhooks {
            state::confirm_webhooks(&self.conn).await?;
            wake::processors(&self.conn).await?;
        }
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
