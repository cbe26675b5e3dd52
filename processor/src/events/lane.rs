//! One queue of one destination.

use std::time::Duration;

use bustia_shared::throttle::Throttle;
use diesel::QueryResult;

use super::signing;
use crate::metrics::Counters;
use crate::queue::Jobs;
use crate::queue::retry::RetryPolicy;
use crate::store::Conn;
use crate::store::claims::Claim;
use crate::store::destinations::Destination;
use crate::store::outbox::{self, Delivery, Failed};

pub const TIMEOUT: Duration = Duration::from_secs(10);
const AT_ONCE: usize = 32;

pub struct Lane {
    pub destination: Destination,
    pub is_bulk: bool,
    pub client: reqwest::Client,
    pub retries: RetryPolicy,
    pub outcomes: Counters,
    pub log: Throttle,
}

impl Jobs for Lane {
    type Job = Delivery;
    type Outcome = Result<(), Failed>;

    const CLAIM_LENGTH: Duration = Duration::from_secs(TIMEOUT.as_secs() + 5);

    fn at_once(&self) -> usize {
        AT_ONCE
    }

    async fn claim(&self, conn: &Conn, claim: Claim, limit: i64) -> QueryResult<Vec<Delivery>> {
        outbox::claim(conn, &self.destination.name, self.is_bulk, claim, limit).await
    }

    async fn work(&self, event: &Delivery) -> Self::Outcome {
        let Err(error) = self.post(event).await else {
            self.outcomes.count("delivered");
            return Ok(());
        };
        if self.log.allows() {
            tracing::warn!(destination = self.destination.name, "cannot deliver an event: {error}");
        }
        let retry_in = self.retries.wait_after(event.attempts);
        self.outcomes.count(if retry_in.is_some() { "failed" } else { "exhausted" });
        Err(Failed { error, retry_in })
    }

    async fn settle(&self, conn: &Conn, ended: &[(Delivery, Self::Outcome)]) -> QueryResult<()> {
        outbox::settle(conn, ended).await.map(drop)
    }
}

impl Lane {
    async fn post(&self, event: &Delivery) -> Result<(), String> {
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
}
