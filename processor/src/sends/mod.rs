//! A durable outbox for messages to customers. Meta has no idempotency key, so a send is claimed, journaled, and
//! only then called, and is tried again only if it surely was not taken.
//!
//! One send goes through `request.rs`, `round.rs`, `call.rs`, `verdict.rs` and `follow_up.rs`.

pub mod alarms;
mod cache;
mod call;
mod calls;
pub mod command;
mod directory;
mod enqueue;
mod follow_up;
pub mod intake;
pub mod list;
pub mod queries;
pub mod rates;
mod request;
mod round;
pub mod routes;
pub mod senders;
mod setback;
mod templates;
#[cfg(test)]
mod tests;
mod verdict;

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use bustia_shared::throttle::Throttle;
use prometheus_client::registry::Registry;

use self::cache::Cache;
use self::call::{CallResult, Job};
use self::rates::Rates;
use self::setback::Setback;
use self::templates::Templates;
use self::verdict::Verdict;
use crate::graph::messages::Throughput;
use crate::graph::{self, Graph};
use crate::ingest::Locking;
use crate::ingest::Mode;
use crate::metrics::Counters;
use crate::postgres::fault::Fault;
use crate::postgres::{Conn, End, transaction};
use crate::queue::Jobs;
use crate::queue::claims::Claim;

/// Enough for 1,000 a second when Meta takes 400 ms, within the usual limit of 1,024 open files.
const AT_ONCE: usize = 512;
const WHILE_HELD_BACK: Duration = Duration::from_millis(40);
const WHILE_QUEUED: Duration = Duration::from_millis(250);
pub struct Sender {
    pub graph: Graph,

    pub mode: Mode,
    pub rates: Rates,
    pub outcomes: Counters,
    pub templates: Templates,
    pub throughputs: Cache<Throughput>,
    /// Whether the last round left work that will be possible in a moment.
    pub is_held_back: AtomicBool,
    pub log: Throttle,
}

/// The counts are exported even where sending is off.
pub fn counters(metrics: &mut Registry) -> Counters {
    let states = ["accepted", "queued", "unknown", "failed"];
    Counters::new(metrics, "sends", "Attempts to send, by the state that they left", "state", &states)
}

impl Jobs for Sender {
    type Job = Job;
    type Outcome = CallResult;
    const CLAIM_LENGTH: Duration =
        Duration::from_secs(call::BEGIN_WITHIN.as_secs() + graph::TIMEOUT.as_secs() + 7);

    fn at_once(&self) -> usize {
        AT_ONCE
    }

    fn poll_every(&self) -> Duration {
        if self.is_held_back.load(Ordering::Relaxed) { WHILE_HELD_BACK } else { WHILE_QUEUED }
    }

    async fn has_waiting(&self, conn: &Conn) -> diesel::QueryResult<bool> {
        calls::has_work(conn).await
    }

    async fn claim(&self, conn: &mut Conn, claim: Claim, room: i64) -> anyhow::Result<Vec<Job>> {
        if !self.is_held_back.load(Ordering::Relaxed) && !calls::has_work(conn).await? {
            return Ok(Vec::new());
        }
        self.follow_up_due(conn).await?;

        let round = transaction(conn, End::Commit, async |conn| self.round(conn, claim, room).await).await;
        let round = round.inspect_err(|error| self.complain("cannot take sends", error))?;
        self.is_held_back.store(round.is_held_back, Ordering::Relaxed);

        Ok(round.jobs)
    }

    fn not_begun(cause: &anyhow::Error) -> Option<CallResult> {
        Some(CallResult::NotCalled(format!("the call could not be put in the journal: {cause}")))
    }

    async fn work(&self, job: &Job) -> CallResult {
        let result = self.call(job).await;
        self.outcomes.count(verdict::state_after(&result).name());
        result
    }

    /// If a message cannot be recorded, as when its lead is locked or it merges two, how the calls ended is still kept.
    /// The message then follows in [`Sender::follow_up_due`].
    async fn settle(&self, conn: &mut Conn, ended: &[(Job, CallResult)]) -> anyhow::Result<()> {
        let with_messages = async |conn: &Conn| {
            self.record(conn, ended).await?;
            self.follow_up(
                conn,
                ended.iter().map(|(job, _)| job.send.id.as_str()).collect(),
                Locking::Concerned,
            )
            .await
        };
        if transaction(conn, End::Commit, with_messages).await.is_ok() {
            return Ok(());
        }
        let alone = transaction(conn, End::Commit, async |conn| self.record(conn, ended).await).await;
        alone.inspect_err(|error| self.complain("cannot record how sends ended", error))
    }
}

impl Sender {
    async fn record(&self, conn: &Conn, ended: &[(Job, CallResult)]) -> anyhow::Result<()> {
        let verdicts: Vec<_> = ended.iter().map(Verdict::of).collect();
        calls::begin(conn).await?;
        calls::settle(conn, &verdicts.iter().map(Verdict::settlement).collect::<Vec<_>>()).await?;
        Ok(self.pause_for(conn, verdicts.iter().filter_map(Verdict::setback)).await?)
    }

    async fn pause_for(
        &self,
        conn: &Conn,
        setbacks: impl Iterator<Item = Setback<'_>>,
    ) -> diesel::QueryResult<()> {
        let troubles = setbacks.filter_map(|setback| setback.trouble(self.rate_of(setback.phone_number_id)));
        senders::pause(conn, troubles.collect()).await
    }

    fn complain(&self, what: &str, error: &anyhow::Error) {
        if self.log.allows() {
            tracing::warn!("{what}, and will retry: {}", Fault::without_data(error));
        }
    }
}
