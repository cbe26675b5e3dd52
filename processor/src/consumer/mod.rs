//! The live path: take what was fetched, commit it, and only then ack it.

mod acks;
mod condition;
mod fetch;
mod inbox;
pub mod metrics;
mod own_numbers;
pub mod roll_call;
mod session;
pub mod trim;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use async_nats::jetstream::AckKind;
use bustia_shared::health::Health;
use bustia_shared::settings::BadSetting;
use bustia_shared::stream::StreamLimits;
use tokio_util::sync::CancellationToken;

use self::acks::Committed;
use self::condition::Condition;
use self::inbox::Inbox;
use self::metrics::Metrics;
use self::session::Session;
use self::trim::Trimmer;
use crate::archive::Archive;
use crate::ingest::{Mode, Worklist};
use crate::jobs::activity::Activity;
use crate::journal::gate::OutboundGate;
use crate::nats::Nats;
use crate::postgres::connect::Database;
use crate::postgres::setup::Setup;
use crate::privacy::scrub::Scrubber;

const RETRY_EVERY: Duration = Duration::from_millis(500);
/// After the signal to stop, what is not committed in this time is handed back.
const FINISH_WITHIN: Duration = Duration::from_secs(8);
/// For webhooks that must wait, when there are too many to keep in memory.
const COME_BACK_IN: Duration = Duration::from_secs(5);

pub struct Consumer {
    pub database: Database,
    pub nats: Nats,
    pub archive: Option<Archive>,
    pub setup: Setup,
    pub limits: StreamLimits,
    /// How to ingest, before events and the stream are added to it.
    pub quiet: Mode,
    pub gate: Arc<OutboundGate>,
    pub health: Health,
    pub activity: Activity,
    pub metrics: Metrics,
    pub shutdown: CancellationToken,

    pub trimmer: Trimmer,
    pub condition: Condition,
}

impl Consumer {
    /// Runs until shutdown, waiting out any outage. It fails only if a setting is wrong from the start.
    pub async fn run(&self) -> anyhow::Result<()> {
        let (mut worklist, mut has_started) = (Worklist::default(), false);
        while let Err(error) = self.run_session(&mut worklist, &mut has_started).await {
            if error.is::<BadSetting>() && !has_started {
                return Err(error);
            }
            self.metrics.retries.count("outage");
            self.activity.stir();
            self.health.check_in("consumer");
            self.health.set_hindrance(Some(format!("{error:#}")));
            self.condition.waiting(&format!("{error:#}"));
            worklist.clear();
            tokio::time::timeout(RETRY_EVERY, self.shutdown.cancelled()).await.ok();
        }
        Ok(())
    }

    /// However it ends, what is not committed goes back to NATS, so that another processor can have it.
    async fn run_session(&self, worklist: &mut Worklist, has_started: &mut bool) -> anyhow::Result<()> {
        let opening = async {
            let mut session = Session::open(self).await?;
            anyhow::Ok((session.check(self).await?, session))
        };
        let Some((durable, mut session)) = self.shutdown.run_until_cancelled(opening).await.transpose()?
        else {
            return Ok(());
        };
        *has_started = true;
        self.health.set_hindrance(None);

        let (inbox, stop) =
            (Arc::new(Inbox::new(session.broker.client.clone())), self.shutdown.child_token());
        let fetcher = tokio::spawn(fetch::run(session.broker.clone(), durable, inbox.clone(), stop.clone()));
        let out_of_time = async {
            self.shutdown.cancelled().await;
            tokio::time::sleep(FINISH_WITHIN).await;
        };
        let (committed, acking) = acks::channel(&self.gate.journal, session.broker.clone(), &inbox);
        let consumed = tokio::select! {
            consumed = async { tokio::try_join!(self.consume(&mut session, &inbox, worklist, committed), acking) } => consumed.map(drop),
            () = out_of_time => Ok(()),
            never = inbox.extend_deadlines() => never,
        };
        stop.cancel();
        let fetched = fetcher.await?;
        inbox.release_all().await;
        consumed.and(fetched)
    }

    async fn consume(
        &self,
        session: &mut Session,
        inbox: &Inbox,
        worklist: &mut Worklist,
        committed: Committed,
    ) -> anyhow::Result<()> {
        loop {
            self.health.check_in("consumer");
            if !worklist.has_fresh() {
                let deadline =
                    worklist.due_at().map_or(session.next_check, |due| due.min(session.next_check));
                match inbox.take(deadline).await {
                    Some(webhooks) => worklist.add(webhooks),
                    None if worklist.is_only_waiting() || !self.shutdown.is_cancelled() => return Ok(()),
                    None => {}
                }
            }
            session.ensure_same_connection()?;
            if worklist.has_fresh() || worklist.due_at().is_some() {
                self.activity.stir();
            }
            if session.is_check_due(&self.activity) {
                session.check(self).await?;
            }
            self.write(session, inbox, worklist, &committed).await?;
            match worklist.failure() {
                Some(cause) => self.condition.waiting(cause),
                None => self
                    .condition
                    .working(worklist.hindrance().or(session.audit.catch_up.waiting.hindrance())),
            }
        }
    }

    async fn write(
        &self,
        session: &mut Session,
        inbox: &Inbox,
        worklist: &mut Worklist,
        committed: &Committed,
    ) -> anyhow::Result<()> {
        let done =
            worklist.step(&mut session.conn, &session.mode).await.context("cannot write to PostgreSQL")?;
        session.ensure_same_connection()?;
        for webhook in done.webhooks() {
            session.own_numbers.learn_from(&session.conn, webhook).await?;
        }
        let Session { conn, broker, audit, mode, .. } = &*session;
        let scrubber = Scrubber { conn, broker, stream: &audit.stream, mode };
        // A full stream takes nothing, and only acks make room in it. The next pass over the log cuts these.
        if let Err(error) = scrubber.after_ingest(done.to_cut()).await {
            tracing::warn!("erased words stay in the stream until `erase` is run again: {error:#}");
        }
        committed.ack(done.webhooks().filter_map(|webhook| webhook.stream_seq).collect());
        if worklist.is_crowded() {
            inbox.settle(worklist.drop_waiting(), AckKind::Nak(Some(COME_BACK_IN))).await;
        }

        self.metrics.committed(&done);
        if !done.finished.is_empty() {
            self.condition.committed(done.finished.len());
            self.trimmer.acked(done.webhooks().map(|webhook| webhook.body.len() as u64).sum());
        }
        if let Some(stream_seq) = done.outcome.parked.first() {
            let count = done.outcome.parked.len();
            tracing::warn!(stream_seq, count, "parked as dead letters; see `dead-letters list`");
        }
        Ok(())
    }
}
