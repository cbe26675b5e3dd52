//! The durable queue, for work that leaves the database. Its jobs are rows, written in the transaction that
//! caused them. This claims those that are due, keeps a set number at work, and settles each as it ends.

pub mod claims;
pub mod retry;

use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use self::claims::Claim;
use crate::jobs::activity::{Activity, Commits};
use crate::journal;
use crate::journal::gate::OutboundGate;
use crate::postgres::Conn;
use crate::postgres::connect::Database;

/// A commit wakes the queue. This finds retries that have come due, and covers a lost wake-up.
pub const POLL_EVERY: Duration = Duration::from_secs(1);

/// One kind of work, and the table that holds it.
pub trait Jobs: Sync {
    type Job: Send + Sync;
    type Outcome: Send + Sync;

    /// Longer than one job can take.
    const CLAIM_LENGTH: Duration;

    fn at_once(&self) -> usize;

    /// How long to wait for a wake-up before looking anyway.
    fn poll_every(&self) -> Duration {
        POLL_EVERY
    }

    /// Whether the table holds any that could come due without a wake-up.
    fn has_waiting(&self, conn: &Conn) -> impl Future<Output = diesel::QueryResult<bool>>;

    /// A job is due only when no earlier one with its key is left.
    fn claim(
        &self,
        conn: &mut Conn,
        claim: Claim,
        limit: i64,
    ) -> impl Future<Output = anyhow::Result<Vec<Self::Job>>>;

    /// The outcome of a job that was claimed and must not be done. With none, it waits for its claim to run out.
    fn not_begun(_cause: &anyhow::Error) -> Option<Self::Outcome> {
        None
    }

    /// It runs outside any transaction, and holds no connection.
    fn work(&self, job: &Self::Job) -> impl Future<Output = Self::Outcome>;

    /// It must do nothing for a job that another has claimed since.
    fn settle(
        &self,
        conn: &mut Conn,
        ended: &[(Self::Job, Self::Outcome)],
    ) -> impl Future<Output = anyhow::Result<()>>;
}

#[derive(Clone)]
pub struct Queue {
    pub database: Database,
    pub gate: Arc<OutboundGate>,
    pub activity: Activity,
}

impl Queue {
    /// Once told to stop it claims no more, and returns when the jobs in hand are settled.
    pub async fn run<J: Jobs>(&self, jobs: &J, stop: &CancellationToken) {
        let ((to_workers, claimed), (to_settle, ended)) =
            (mpsc::unbounded_channel(), mpsc::unbounded_channel());
        // Side by side, so that neither a slow job nor a slow database holds up the other.
        tokio::join!(self.claim_and_settle(jobs, to_workers, ended, stop), work(jobs, claimed, to_settle));
    }

    async fn claim_and_settle<J: Jobs>(
        &self,
        jobs: &J,
        to_workers: mpsc::UnboundedSender<J::Job>,
        mut from_workers: mpsc::UnboundedReceiver<(J::Job, J::Outcome)>,
        stop: &CancellationToken,
    ) {
        let (mut commits, mut at_work, mut ended) = (self.activity.commits(), 0, Vec::new());
        loop {
            let room = if stop.is_cancelled() { 0 } else { jobs.at_once().saturating_sub(at_work) };
            // The consumer reports an outage. Whatever is not settled comes due again when its claim runs out.
            for job in self.exchange(jobs, &mut ended, room).await.unwrap_or_default() {
                at_work += usize::from(to_workers.send(job).is_ok());
            }
            if stop.is_cancelled() && at_work == 0 {
                return;
            }
            tokio::select! {
                count = from_workers.recv_many(&mut ended, usize::MAX) => {
                    at_work -= count;

                    self.activity.stir();
                }
                () = commits.next() => {}
                () = stop.cancelled(), if at_work == 0 => {}
                () = tokio::time::sleep(jobs.poll_every()) => {
                    if at_work == 0 && ended.is_empty() {
                        stop.run_until_cancelled(self.rest_while_empty(jobs, &mut commits)).await;
                    }
                }
            }
        }
    }

    async fn rest_while_empty<J: Jobs>(&self, jobs: &J, commits: &mut Commits) {
        let has_waiting = async || anyhow::Ok(jobs.has_waiting(&*self.database.pooled().await?).await?);
        while self.activity.is_idle() && !has_waiting().await.unwrap_or(true) {
            commits.next().await;
        }
    }

    /// Settles first, since that may make the next job of a key due.
    async fn exchange<J: Jobs>(
        &self,
        jobs: &J,
        ended: &mut Vec<(J::Job, J::Outcome)>,
        room: usize,
    ) -> anyhow::Result<Vec<J::Job>> {
        if ended.is_empty() && (room == 0 || !self.gate.owns_stream()) {
            return Ok(Vec::new());
        }
        let mut conn = self.database.pooled().await?;
        if !ended.is_empty() {
            jobs.settle(&mut conn, ended).await?;
            ended.clear();
        }
        if room == 0 {
            return Ok(Vec::new());
        }
        let state = journal::state::read(&conn).await?;
        if !state.has_journal || !state.has_webhooks {
            return Ok(Vec::new());
        }
        let claimed = jobs
            .claim(&mut conn, Claim { number: rand::random(), length: J::CLAIM_LENGTH }, room as i64)
            .await?;
        drop(conn);
        if !claimed.is_empty()
            && let Err(error) = self.gate.pass(&state).await
        {
            ended.extend(claimed.into_iter().filter_map(|job| Some((job, J::not_begun(&error)?))));
            return Err(error);
        }
        Ok(claimed)
    }
}

async fn work<J: Jobs>(
    jobs: &J,
    mut claimed: mpsc::UnboundedReceiver<J::Job>,
    to_settle: mpsc::UnboundedSender<(J::Job, J::Outcome)>,
) {
    let mut at_work = FuturesUnordered::new();
    loop {
        tokio::select! {
            Some(job) = claimed.recv() => at_work.push(async move { let outcome = jobs.work(&job).await; (job, outcome) }),
            Some(ended) = at_work.next() => drop(to_settle.send(ended)),
            else => return,
        }
    }
}
