//! The queue of one destination. All processors work on it, and share its limit and its health.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use bustia_shared::throttle::Throttle;
use diesel::QueryResult;

use super::gaps::{self, Gaps};
use super::post::{self, Refusal};
use crate::domain::destination_health::{Allowance, Sign};
use crate::metrics::Counters;
use crate::queue::retry::RetryPolicy;
use crate::queue::{Jobs, POLL_EVERY};
use crate::store::claims::Claim;
use crate::store::deliveries::{self, Awaited, Delivery, Failed};
use crate::store::destinations::{self, Destination, Locked};
use crate::store::{Conn, End, outbox, progress, transaction};

pub struct Lane {
    pub name: String,
    pub client: reqwest::Client,
    pub retries: RetryPolicy,
    pub outcomes: Counters,
    pub gaps: Mutex<Gaps>,
    pub log: Throttle,
}

pub struct Attempt {
    delivery: Delivery,
    /// As it stood at the claim, so a new URL or secret holds from the next attempt.
    to: Arc<Destination>,
}

pub struct Ending {
    sign: Sign,
    failed: Option<Failed>,
}

impl Jobs for Lane {
    type Job = Attempt;
    type Outcome = Ending;
    const CLAIM_LENGTH: Duration = Duration::from_secs(post::TIMEOUT.as_secs() + 3);

    /// The destination's own limit is lower, and the claim keeps to it.
    fn at_once(&self) -> usize {
        super::MOST_IN_FLIGHT.into()
    }

    fn poll_every(&self) -> Duration {
        if self.gaps().is_waiting() { gaps::LOOK_EVERY } else { POLL_EVERY }
    }

    async fn has_waiting(&self, conn: &Conn) -> QueryResult<bool> {
        outbox::has_waiting(conn, &self.name).await
    }

    async fn claim(&self, conn: &mut Conn, claim: Claim, _: i64) -> anyhow::Result<Vec<Attempt>> {
        Ok(transaction(conn, End::Commit, async |conn| self.claim_in_turn(conn, claim).await).await?)
    }

    async fn work(&self, Attempt { delivery, to }: &Attempt) -> Ending {
        let posted = match &delivery.body {
            Some(body) => post::webhook(&self.client, to, body.clone(), delivery.signature.as_deref()).await,
            None => {
                post::event(&self.client, to, &delivery.event_id, delivery.sequence, &delivery.payload).await
            }
        };
        let Err(Refusal { sign, error }) = posted else {
            self.outcomes.count("delivered");
            return Ending { sign: Sign::Accepted, failed: None };
        };
        if self.log.allows() {
            tracing::warn!(destination = self.name, "cannot deliver an event: {error}");
        }
        // After these two the whole destination waits, so the event itself need not.
        let is_excused = matches!(sign, Sign::Gone | Sign::AsksToWait(_));
        let retry_in =
            if is_excused { Some(Duration::ZERO) } else { self.retries.wait_after(delivery.attempts) };
        let is_exhausted = retry_in.is_none() && delivery.early_for.is_none();
        self.outcomes.count(if is_exhausted { "exhausted" } else { "failed" });
        Ending { sign, failed: Some(Failed { error, retry_in, is_excused }) }
    }

    async fn settle(&self, conn: &mut Conn, ended: &[(Attempt, Ending)]) -> anyhow::Result<()> {
        Ok(transaction(conn, End::Commit, async |conn| self.settle_in_turn(conn, ended).await).await?)
    }
}

impl Lane {
    async fn claim_in_turn(&self, conn: &Conn, claim: Claim) -> QueryResult<Vec<Attempt>> {
        let Some(Locked { destination, health, now }) = destinations::lock(conn, &self.name).await? else {
            return Ok(Vec::new());
        };
        let committed = progress::latest(conn).await?;
        let awaited = Awaited {
            stream_seq: self.gaps().first_awaited(&committed, Instant::now()),
            patience: gaps::PATIENCE,
        };
        let chosen = match health.allowance(now) {
            Allowance::All => deliveries::choose(conn, &destination, awaited).await?,
            Allowance::Probe { may_be_early } => {
                deliveries::choose_probe(conn, &destination, awaited, may_be_early).await?
            }
            Allowance::Nothing => Vec::new(),
        };
        let (begun, to) = (deliveries::begin(conn, &self.name, chosen, claim).await?, Arc::new(destination));
        Ok(begun.into_iter().map(|delivery| Attempt { delivery, to: to.clone() }).collect())
    }

    async fn settle_in_turn(&self, conn: &Conn, ended: &[(Attempt, Ending)]) -> QueryResult<()> {
        let Some(Locked { destination, health, now }) = destinations::lock(conn, &self.name).await? else {
            return Ok(());
        };
        let outcomes: Vec<_> =
            ended.iter().map(|(attempt, ending)| (&attempt.delivery, ending.failed.as_ref())).collect();
        deliveries::settle(conn, &outcomes).await?;

        // What a former URL answered says nothing about this one.
        let (current, former): (Vec<_>, Vec<_>) =
            ended.iter().partition(|(attempt, _)| attempt.to.url == destination.url);
        let after = health.after(&current.iter().map(|(_, ending)| ending.sign).collect::<Vec<_>>(), now);
        if after != health {
            destinations::set_health(conn, &self.name, &after).await?;
        }
        if (health.is_down() && !after.is_down()) || !former.is_empty() {
            outbox::hurry(conn, &self.name).await?;
        }
        Ok(())
    }

    fn gaps(&self) -> MutexGuard<'_, Gaps> {
        self.gaps.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
