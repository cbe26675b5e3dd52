//! The live path: take what was fetched, commit it, and only then ack it.

mod fetch;
mod inbox;
mod session;

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_nats::jetstream::AckKind;
use bustia_shared::settings::BadSetting;
use bustia_shared::stream::StreamLimits;
use bustia_shared::throttle::Throttle;
use chrono::Utc;
use tokio_util::sync::CancellationToken;

use self::inbox::{Batch, Inbox};
use self::session::Session;
use crate::broker::trim::Trimmer;
use crate::services::Services;
use crate::store::fault;

const RETRY_EVERY: Duration = Duration::from_millis(500);

pub struct Consumer<'a> {
    services: &'a Services,
    limits: &'a StreamLimits,
    shutdown: &'a CancellationToken,
    pub trimmer: Trimmer,
    /// Why the last attempt failed, until one succeeds.
    pub waiting_for: Mutex<Option<String>>,
}

/// Each cause is logged when it first shows, and then only now and again.
#[derive(Default)]
struct OutageLog {
    throttle: Throttle,
    causes: HashSet<String>,
}

impl<'a> Consumer<'a> {
    pub fn new(services: &'a Services, limits: &'a StreamLimits, shutdown: &'a CancellationToken) -> Self {
        Self { services, limits, shutdown, trimmer: Trimmer::default(), waiting_for: Mutex::default() }
    }

    /// Waits for NATS and PostgreSQL, and fails only on a bad setting. None if told to stop meanwhile.
    pub async fn start(&self) -> anyhow::Result<Option<Session>> {
        let mut log = OutageLog::default();
        loop {
            match self
                .shutdown
                .run_until_cancelled(Session::open(self.services, self.limits))
                .await
                .transpose()
            {
                Ok(session) => return Ok(session),
                Err(error) if error.is::<BadSetting>() => return Err(error),
                Err(error) => self.wait_out(&error, &mut log).await,
            }
        }
    }

    /// Runs until shutdown, and then finishes what was fetched.
    pub async fn run(&self, session: Session) {
        let inbox = Arc::new(Inbox::new(session.broker.client.clone()));
        tokio::spawn(fetch::run(session.broker.clone(), inbox.clone(), self.shutdown.clone()));
        let mut session = Some(session);
        let consuming = async {
            while let Some(mut batch) = inbox.take().await {
                let is_committed = self.commit(&mut session, &mut batch).await;
                inbox.settle(&batch, if is_committed { AckKind::Ack } else { AckKind::Nak(None) }).await;
                self.trimmer.acked(batch.bytes as u64);
            }
        };
        tokio::select! {
            () = consuming => inbox.flush().await,
            () = inbox.extend_deadlines() => {}
        }
    }

    /// Tries for as long as it takes. False only if told to stop during an outage.
    async fn commit(&self, session: &mut Option<Session>, batch: &mut Batch) -> bool {
        let mut log = OutageLog::default();
        loop {
            self.services.health.check_in("consumer");
            match self.attempt(session, batch).await {
                Ok(()) => {
                    if self.waiting_for.lock().is_ok_and(|mut cause| cause.take().is_some()) {
                        tracing::info!("processing");
                    }
                    return true;
                }
                Err(_) if self.shutdown.is_cancelled() => return false,
                Err(error) => self.wait_out(&error, &mut log).await,
            }
        }
    }

    /// A failure drops the session, so the next attempt checks everything afresh.
    async fn attempt(&self, slot: &mut Option<Session>, batch: &mut Batch) -> anyhow::Result<()> {
        let mut session = match slot.take() {
            Some(session) => session,
            None => {
                let opening = self.shutdown.run_until_cancelled(Session::open(self.services, self.limits));
                let session = opening.await.ok_or_else(|| anyhow::anyhow!("stopping"))??;
                batch.forget_if_older_than(&session.stream);
                session
            }
        };
        if !self.shutdown.is_cancelled() {
            session.check_if_due(self.services, self.limits).await?;
        }
        if let Some(received_at) = batch.oldest {
            let outcome = session.write(&batch.webhooks).await?;
            self.services.metrics.committed(&batch.webhooks, &outcome);
            self.services.metrics.commit_seconds.observe((Utc::now() - received_at).as_seconds_f64());
            if let Some(stream_seq) = outcome.parked.first() {
                tracing::warn!(
                    stream_seq,
                    count = outcome.parked.len(),
                    "parked as dead letters; see `dead-letters list`"
                );
            }
        }
        *slot = Some(session);
        Ok(())
    }

    async fn wait_out(&self, error: &anyhow::Error, log: &mut OutageLog) {
        let cause = if fault::is_deadlock(error) { "deadlock" } else { "outage" };
        self.services.metrics.retries.get_or_create(&[("cause", cause)]).inc();
        self.services.health.check_in("consumer");
        self.services.health.report("PostgreSQL", false);
        let text = format!("{error:#}");
        if log.throttle.allows() | log.causes.insert(text.clone()) {
            tracing::warn!("waiting, and will retry: {text}");
        }
        if let Ok(mut waiting_for) = self.waiting_for.lock() {
            *waiting_for = Some(text);
        }
        tokio::time::sleep(RETRY_EVERY).await;
    }
}
