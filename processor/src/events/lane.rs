//! The queue of one destination. All processors work on it, and share its limit and its health.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use bustia_rules::destination_health::{Allowance, Sign};
use bustia_shared::throttle::Throttle;
use diesel::QueryResult;

use super::backlog;
use super::deliveries::{self, Awaited, Failed};
use super::destinations::{self, Locked};
use super::gaps::{self, Gaps};
use super::pace::Pace;
use super::post::{self, Refusal};
use super::slots::{Attempt, Turn};
use crate::ingest::tables::progress;
use crate::metrics::Counters;
use crate::postgres::{Conn, End, in_order, transaction};
use crate::queue::claims::Claim;
use crate::queue::retry::RetryPolicy;
use crate::queue::{Jobs, POLL_EVERY};

/// While events are claimed ahead, those that end within this time are settled together.
const GATHER_FOR: Duration = Duration::from_millis(25);

pub struct Lane {
    pub name: String,
    pub client: reqwest::Client,
    pub retries: RetryPolicy,
    pub outcomes: Counters,
    pub gaps: Mutex<Gaps>,
    pub pace: Mutex<Pace>,
    pub log: Throttle,
}

pub struct Response {
    sign: Sign,
    failed: Option<Failed>,
}

impl Jobs for Lane {
    type Job = Attempt;
    /// None for an event that was not posted after all.
    type Outcome = Option<Response>;
    const CLAIM_LENGTH: Duration = Duration::from_secs(post::TIMEOUT.as_secs() + 3);

    /// The destination's own limit is lower, and the claim keeps to it.
    fn at_once(&self) -> usize {
        super::MOST_IN_FLIGHT.into()
    }

    fn poll_every(&self) -> Duration {
        if self.gaps().is_waiting() { gaps::LOOK_EVERY } else { POLL_EVERY }
    }

    fn gather_for(&self) -> Duration {
        if self.pace().events_for_a_slot(Instant::now()) > 1 { GATHER_FOR } else { Duration::ZERO }
    }

    async fn has_waiting(&self, conn: &Conn) -> QueryResult<bool> {
        backlog::has_waiting(conn, &self.name).await
    }

    async fn claim(&self, conn: &mut Conn, claim: Claim, _: i64) -> anyhow::Result<Vec<Attempt>> {
        Ok(transaction(conn, End::Commit, async |conn| self.claim_in_turn(conn, claim).await).await?)
    }

    fn not_begun(_: &anyhow::Error) -> Option<Option<Response>> {
        Some(None)
    }

    async fn work(&self, attempt: &Attempt) -> Option<Response> {
        let _slot = attempt.slot().await.filter(|_| !self.pace().has_failed_since(attempt.claimed_at))?;
        Some(self.post(attempt).await)
    }

    async fn settle(&self, conn: &mut Conn, ended: &[(Attempt, Option<Response>)]) -> anyhow::Result<()> {
        Ok(transaction(conn, End::Commit, async |conn| self.settle_in_turn(conn, ended).await).await?)
    }
}

impl Lane {
    async fn post(&self, Attempt { delivery, to, .. }: &Attempt) -> Response {
        let started = Instant::now();
        let posted = match &delivery.body {
            Some(body) => post::webhook(&self.client, to, body.clone(), delivery.signature.as_deref()).await,
            None => {
                post::event(&self.client, to, &delivery.event_id, delivery.sequence, &delivery.payload).await
            }
        };
        let Err(Refusal { sign, error }) = posted else {
            self.pace().accepted(started.elapsed());
            self.outcomes.count("delivered");
            return Response { sign: Sign::Accepted, failed: None };
        };
        self.pace().failed(Instant::now());
        if self.log.allows() {
            tracing::warn!(destination = self.name, "cannot deliver an event: {error}");
        }
        // After these two the whole destination waits, so the event itself need not.
        let is_excused = matches!(sign, Sign::Gone | Sign::AsksToWait(_));
        let retry_in =
            if is_excused { Some(Duration::ZERO) } else { self.retries.wait_after(delivery.attempts) };
        let is_exhausted = retry_in.is_none() && delivery.early_for.is_none();
        self.outcomes.count(if is_exhausted { "exhausted" } else { "failed" });
        Response { sign, failed: Some(Failed { error, retry_in, is_excused }) }
    }

    async fn claim_in_turn(&self, conn: &Conn, claim: Claim) -> QueryResult<Vec<Attempt>> {
        let (locked, committed, in_use) = in_order!(
            destinations::lock(conn, &self.name),
            progress::latest(conn),
            deliveries::slots_in_use(conn, &self.name)
        )?;
        let Some(Locked { destination, health, now }) = locked else { return Ok(Vec::new()) };
        let awaited = Awaited {
            stream_seq: self.gaps().first_awaited(&committed, Instant::now()),
            patience: gaps::PATIENCE,
        };
        let turn = Turn { conn, to: Arc::new(destination), in_use, awaited, claim };
        let events_for_a_slot = self.pace().events_for_a_slot(Instant::now());
        match health.allowance(now) {
            Allowance::All => turn.claim_all(events_for_a_slot).await,
            Allowance::Probe { may_be_early } => turn.claim_probe(may_be_early).await,
            Allowance::Nothing => Ok(Vec::new()),
        }
    }

    async fn settle_in_turn(&self, conn: &Conn, ended: &[(Attempt, Option<Response>)]) -> QueryResult<()> {
        let unposted: Vec<_> = ended
            .iter()
            .filter(|(_, response)| response.is_none())
            .map(|(attempt, _)| &attempt.delivery)
            .collect();
        let ended: Vec<_> =
            ended.iter().filter_map(|(attempt, response)| Some((attempt, response.as_ref()?))).collect();
        let outcomes: Vec<_> =
            ended.iter().map(|(attempt, response)| (&attempt.delivery, response.failed.as_ref())).collect();
        let (locked, ..) = in_order!(
            destinations::lock(conn, &self.name),
            deliveries::hand_back(conn, &unposted),
            deliveries::settle(conn, &outcomes)
        )?;
        let Some(Locked { destination, health, now }) = locked else { return Ok(()) };

        // What a former URL answered says nothing about this one.
        let (current, former): (Vec<_>, Vec<_>) =
            ended.into_iter().partition(|(attempt, _)| attempt.to.url == destination.url);
        let after = health.after(&current.iter().map(|(_, response)| response.sign).collect::<Vec<_>>(), now);
        if after != health {
            destinations::set_health(conn, &self.name, &after).await?;
        }
        if (health.is_down() && !after.is_down()) || !former.is_empty() {
            backlog::hurry(conn, &self.name).await?;
        }
        Ok(())
    }

    fn pace(&self) -> MutexGuard<'_, Pace> {
        self.pace.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn gaps(&self) -> MutexGuard<'_, Gaps> {
        self.gaps.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
