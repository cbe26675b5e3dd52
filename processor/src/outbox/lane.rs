//! One queue of one destination: claim what is due, post it, settle it.

use std::sync::Arc;
use std::time::Duration;

use bustia_shared::throttle::Throttle;
use futures_util::future::join_all;
use tokio_util::sync::CancellationToken;

use super::signing;
use crate::services::Services;
use crate::store::destinations::Destination;
use crate::store::outbox::{self, Claimed};
use crate::store::{Conn, End, transaction};

pub const TIMEOUT: Duration = Duration::from_secs(10);
const LEASE: Duration = Duration::from_secs(15);
const AT_ONCE: i64 = 32;
const IDLE_POLL: Duration = Duration::from_millis(200);

pub struct Lane {
    pub services: Arc<Services>,
    pub client: reqwest::Client,
    pub destination: Destination,
    pub is_bulk: bool,
    pub waits: Vec<Duration>,
}

impl Lane {
    pub async fn run(self, stop: CancellationToken) {
        let log = Throttle::default();
        while !stop.is_cancelled() {
            // If the database fails, the lease runs out and the rows come due again.
            if !self.deliver_due(&log).await.is_ok_and(|count| count > 0) {
                tokio::time::sleep(IDLE_POLL).await;
            }
        }
    }

    /// Holds no connection while it waits for the destination.
    async fn deliver_due(&self, log: &Throttle) -> anyhow::Result<usize> {
        let (database, name) = (&self.services.database, self.destination.name.as_str());
        let broker = self.services.broker().await?;
        let claim = async |conn: &Conn| {
            let due = outbox::claim(conn, name, self.is_bulk, AT_ONCE, LEASE).await?;
            if !due.is_empty() {
                self.services.clearance.check(broker, conn).await?;
            }
            anyhow::Ok(due)
        };
        let due = transaction(&mut *database.pooled().await?, End::Commit, claim).await?;
        if due.is_empty() {
            return Ok(0);
        }
        let results = join_all(due.iter().map(|event| self.post(event))).await;
        let (conn, mut delivered) = (database.pooled().await?, Vec::new());
        for (event, result) in due.iter().zip(results) {
            let outcome = match result {
                Ok(()) => {
                    delivered.push(event.id);
                    "delivered"
                }
                Err(cause) => {
                    if log.allows() {
                        tracing::warn!(destination = name, "cannot deliver an event: {cause}");
                    }
                    let wait = self.wait_after(event.attempts);
                    outbox::postpone(&conn, event.id, &cause, wait).await?;
                    if wait.is_some() { "failed" } else { "exhausted" }
                }
            };
            self.services.metrics.events.get_or_create(&[("outcome", outcome)]).inc();
        }
        outbox::remove(&conn, delivered).await?;
        Ok(due.len())
    }

    async fn post(&self, event: &Claimed) -> Result<(), String> {
        let now = chrono::Utc::now().timestamp();
        let request = (self.client.post(&self.destination.url))
            .header("content-type", "application/json")
            .header("webhook-id", &event.event_id)
            .header("webhook-timestamp", now)
            .header(
                "webhook-signature",
                signing::sign(&self.destination.secret, &event.event_id, now, &event.payload)?,
            );
        crate::http::expect_success(request.body(event.payload.clone())).await
    }

    /// With jitter, so that a destination which comes back is not hit by everything at once.
    fn wait_after(&self, attempts: i32) -> Option<Duration> {
        let wait = self.waits.get(usize::try_from(attempts - 1).ok()?)?;
        Some(wait.mul_f64(rand::random_range(1.0..1.2)))
    }
}
