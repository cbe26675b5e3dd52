//! Decides what goes into the next transaction, so that one person's trouble is theirs alone.
//!
//! Normally everything that has come is one batch. A batch that fails is set aside, behind new traffic, and
//! halved until the cause stands alone. That item then waits, if its lead is locked, or is parked.

pub mod batch;
mod blame;
mod drive;
pub mod memory;
mod setback;

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use bustia_whatsapp::Webhook;

use self::batch::{Batch, Job};
use super::commit::commit;
use super::tables::traffic;
use super::{Locking, Mode, Outcome};
use crate::people::locking;
use crate::postgres::fault::Fault;
use crate::postgres::{Conn, connect};

const MAX_ITEMS: usize = 2000;
/// After a time-out batches shrink by this factor. They double again while a full one commits in [`QUICK`].
const SHRINK: usize = 5;
const QUICK: Duration = Duration::from_secs(1);
const PARKED_TOGETHER: usize = 200;
const REST: Duration = Duration::from_millis(500);
/// After this many failures with no commit it looks like an outage, and set-aside work slows down.
const FAILURES_TO_SLOW_DOWN: usize = 50;
const SLOWED_PAUSE: Duration = Duration::from_millis(100);
const REPLAN_EVERY: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Worklist {
    fresh: VecDeque<Batch>,
    /// The last is tried first, so that new trouble never queues behind a long search.
    aside: Vec<Batch>,
    resting: Vec<(Instant, Batch)>,
    /// Items of people whose lead is locked, and when to look again.
    locked: Option<(Instant, Batch)>,
    to_park: Batch,
    /// Set while batches must be smaller than [`MAX_ITEMS`].
    item_limit: Option<usize>,
    /// What this list stored that the database's own count of live traffic leaves out.
    uncounted: traffic::Counts,
    failures: Option<Failures>,
    planned_at: Option<Instant>,
    /// A CRM's trigger can make all processors write one row, such as a count. They then do better to take turns.
    takes_turns_until: Option<Instant>,
}

/// Those since the last commit that did not blame the data.
struct Failures {
    count: usize,
    first_at: Instant,
    last_at: Instant,
    last: String,
}

/// What one step did.
#[derive(Default)]
pub struct Done {
    pub outcome: Outcome,
    /// Webhooks of which every item is now stored or parked.
    pub finished: Vec<Arc<Job>>,
    pub fault: Option<Fault>,
}

impl Done {
    pub fn webhooks(&self) -> impl Iterator<Item = &Webhook> {
        self.finished.iter().map(|job| &job.webhook)
    }

    /// Those that hold something that must leave the stream.
    pub fn to_cut(&self) -> Vec<&Webhook> {
        self.finished.iter().filter(|job| job.must_be_cut()).map(|job| &job.webhook).collect()
    }
}

impl Worklist {
    pub fn add(&mut self, webhooks: Vec<Webhook>) {
        self.fresh.extend(Some(Batch::of(webhooks)).filter(|batch| !batch.is_empty()));
    }

    /// At most one commit. An error is an outage: nothing was parked for it, and the list must be cleared.
    pub async fn step(&mut self, conn: &mut Conn, mode: &Mode) -> anyhow::Result<Done> {
        let Some(mut batch) = self.next_batch() else { return Ok(Done::default()) };
        if self.locked.is_some() && !batch.is_parked() {
            self.set_locked_aside(conn, &mut batch).await?;
        }
        if batch.is_empty() {
            return Ok(Done::default());
        }
        if self.planned_at.is_none_or(|at| at.elapsed() > REPLAN_EVERY) {
            connect::plan_afresh(conn).await?;
            self.planned_at = Some(Instant::now());
        }
        let started = Instant::now();
        let mut attempt = async |locking| commit(conn, &batch, &Mode { locking, ..mode.clone() }).await;
        let committed = match self.takes_turns_until {
            Some(until) if until > started => attempt(Locking::Everyone).await,
            _ => locking::fewest_first(attempt).await,
        };
        match committed {
            Ok(outcome) => {
                self.succeeded(&batch, &outcome, started.elapsed(), mode);
                Ok(Done { finished: batch.finish(&outcome.fates), outcome, fault: None })
            }
            Err(error) => match Fault::of(&error) {
                Some(fault) if !batch.is_parked() => {
                    self.failed(conn, batch, &fault).await?;
                    Ok(Done { fault: Some(fault), ..Done::default() })
                }
                _ => Err(error),
            },
        }
    }

    /// When there is next something to try. None if the list is empty.
    pub fn due_at(&self) -> Option<Instant> {
        let now = Instant::now();
        if !self.fresh.is_empty() || !self.to_park.is_empty() {
            return Some(now);
        }
        let rested = self.resting.iter().chain(&self.locked).map(|(until, _)| *until);
        let soonest = rested.chain(self.aside.last().map(|_| now)).min()?;
        Some(soonest.max(self.slowed_until().unwrap_or(soonest)))
    }

    pub fn has_fresh(&self) -> bool {
        !self.fresh.is_empty()
    }

    /// Whether all that is left has failed alone or is locked, so that only waiting can help.
    pub fn is_only_waiting(&self) -> bool {
        self.fresh.is_empty() && self.aside.is_empty() && self.to_park.is_empty()
    }

    /// Why nothing has committed since the last failure.
    pub fn failure(&self) -> Option<&str> {
        self.failures.as_ref().filter(|_| self.due_at().is_some()).map(|failures| failures.last.as_str())
    }

    /// Why some items wait while others go ahead.
    pub fn hindrance(&self) -> Option<&'static str> {
        let waits_for_lock = |(_, batch): &(Instant, Batch)| batch.lock_failures > 0;
        if self.locked.is_some() || self.resting.iter().any(waits_for_lock) {
            Some("another transaction has locked a row that they need")
        } else {
            self.resting.first().map(|_| "PostgreSQL refuses them, and they are being tried again")
        }
    }

    /// Whether so much is waiting that it should not be kept in memory.
    pub fn is_crowded(&self) -> bool {
        let waiting = self.resting.iter().chain(&self.locked).flat_map(|(_, batch)| batch.jobs());
        let sizes: HashMap<_, _> = waiting.map(|job| (Arc::as_ptr(job), memory::of(&job.webhook))).collect();
        sizes.values().sum::<usize>() > memory::MAX_WAITING
    }

    /// Gives up on the items that are waiting, and returns the sequences of their webhooks.
    pub fn drop_waiting(&mut self) -> HashSet<i64> {
        let waiting: Vec<_> = self.resting.drain(..).chain(self.locked.take()).collect();
        waiting.iter().flat_map(|(_, batch)| batch.jobs()).filter_map(|job| job.webhook.stream_seq).collect()
    }

    /// Forgets all but how large a batch may be.
    pub fn clear(&mut self) {
        *self = Self { item_limit: self.item_limit, ..Self::default() };
    }

    fn next_batch(&mut self) -> Option<Batch> {
        let limit = self.item_limit.unwrap_or(MAX_ITEMS);
        if let Some(mut batch) = self.fresh.pop_front() {
            let mut rest = batch.split_off(limit);
            if batch.completes().next().is_none() {
                // The rest of a huge body takes turns with other traffic.
                let others = rest.split_off(rest.len_of_first());
                self.aside.push(std::mem::replace(&mut rest, others));
            }
            if !rest.is_empty() {
                self.fresh.push_front(rest);
            }
            return Some(batch);
        }
        if !self.to_park.is_empty() && (self.aside.is_empty() || self.to_park.len() >= PARKED_TOGETHER) {
            return Some(std::mem::take(&mut self.to_park));
        }
        let now = Instant::now();
        if self.slowed_until().is_some_and(|until| until > now) {
            return Some(std::mem::take(&mut self.to_park)).filter(|batch| !batch.is_empty());
        }
        if let Some((until, batch)) = self.locked.as_mut().filter(|(until, _)| *until <= now) {
            *until = now + REST;
            return Some(std::mem::take(batch));
        }
        let rested = || self.resting.iter().position(|(until, _)| *until <= now);
        let mut batch = match rested() {
            Some(index) if self.aside.is_empty() => self.resting.remove(index).1,
            _ => self.aside.pop()?,
        };
        self.aside.extend(Some(batch.split_off(limit)).filter(|rest| !rest.is_empty()));
        Some(batch)
    }

    fn slowed_until(&self) -> Option<Instant> {
        let failures = self.failures.as_ref().filter(|failures| failures.count >= FAILURES_TO_SLOW_DOWN)?;
        Some(failures.last_at + SLOWED_PAUSE)
    }

    fn succeeded(&mut self, batch: &Batch, outcome: &Outcome, took: Duration, mode: &Mode) {
        self.failures = None;
        if !mode.is_live {
            self.uncounted = self.uncounted + outcome.counts();
        }
        if let Some(limit) = self.item_limit.filter(|limit| took < QUICK && 2 * batch.len() > *limit) {
            self.item_limit = Some(2 * limit).filter(|limit| *limit < MAX_ITEMS);
        }
    }
}
