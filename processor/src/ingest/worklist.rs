//! Decides what goes into the next transaction, so that one person's trouble is theirs alone.
//!
//! Normally everything that has come is one lot. A lot that fails is set aside, behind new traffic, and
//! halved until the cause stands alone. That item then waits, if its lead is locked, or is parked.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::blame::{Evidence, Suspicion};
use super::commit::{commit, locked_people};
use super::lot::{Job, Lot};
use super::{Mode, Outcome};
use crate::domain::item::Record;
use crate::store::fault::Fault;
use crate::store::{Conn, connect, traffic};
use crate::whatsapp::Webhook;

const MAX_ITEMS: usize = 2000;
/// After a time-out lots shrink by this factor. They double again while a full one commits in [`QUICK`].
const SHRINK: usize = 5;
const QUICK: Duration = Duration::from_secs(1);
/// Halving a lot this small saves nothing.
const ONE_BY_ONE: usize = 8;
const MAX_WAITING_BYTES: usize = 6 * 1024 * 1024;
const PARKED_TOGETHER: usize = 200;
const REST: Duration = Duration::from_millis(500);
const LONGEST_REST: Duration = Duration::from_secs(4);
/// After this many failures with no commit it looks like an outage, and set-aside work slows down.
const FAILURES_TO_SLOW_DOWN: usize = 50;
const SLOWED_PAUSE: Duration = Duration::from_millis(100);
const REPLAN_EVERY: Duration = Duration::from_secs(2);
/// How long a command goes on with no commit. Time enough for a lot to shrink, or an item to be blamed.
const GIVE_UP: Duration = Duration::from_secs(25);

#[derive(Default)]
pub struct Worklist {
    fresh: VecDeque<Lot>,
    /// The last is tried first, so that new trouble never queues behind a long search.
    aside: Vec<Lot>,
    resting: Vec<(Instant, Lot)>,
    /// Items of people whose lead is locked, and when to look again.
    locked: Option<(Instant, Lot)>,
    to_park: Lot,
    /// Set while lots must be smaller than [`MAX_ITEMS`].
    item_limit: Option<usize>,
    /// What this list stored that the database's own count of live traffic leaves out.
    uncounted: traffic::Counts,
    failures: Option<Failures>,
    planned_at: Option<Instant>,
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

    /// The sequences of those that hold nothing but erased items.
    pub fn erased_webhooks(&self) -> Vec<i64> {
        self.finished
            .iter()
            .filter(|job| job.is_wholly_erased())
            .filter_map(|job| job.webhook.stream_seq)
            .collect()
    }
}

impl Worklist {
    pub fn add(&mut self, webhooks: Vec<Webhook>) {
        self.fresh.extend(Some(Lot::of(webhooks)).filter(|lot| !lot.is_empty()));
    }

    /// At most one commit. An error is an outage: nothing was parked for it, and the list must be cleared.
    pub async fn step(&mut self, conn: &mut Conn, mode: &Mode) -> anyhow::Result<Done> {
        let Some(mut lot) = self.next_lot() else { return Ok(Done::default()) };
        if self.locked.is_some() && !lot.is_parked() {
            self.set_locked_aside(conn, &mut lot).await?;
        }
        if lot.is_empty() {
            return Ok(Done::default());
        }
        if self.planned_at.is_none_or(|at| at.elapsed() > REPLAN_EVERY) {
            connect::plan_afresh(conn).await?;
            self.planned_at = Some(Instant::now());
        }
        let started = Instant::now();
        match commit(conn, &lot, mode).await {
            Ok(outcome) => {
                self.succeeded(&lot, &outcome, started.elapsed(), mode);
                Ok(Done { finished: lot.finish(&outcome.is_erased), outcome, fault: None })
            }
            Err(error) => match Fault::of(&error) {
                Some(fault) if !lot.is_parked() => {
                    self.failed(conn, lot, &fault).await?;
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
        let waits_for_lock = |(_, lot): &(Instant, Lot)| lot.lock_failures > 0;
        if self.locked.is_some() || self.resting.iter().any(waits_for_lock) {
            Some("another transaction has locked a row that they need")
        } else {
            self.resting.first().map(|_| "PostgreSQL refuses them, and they are being tried again")
        }
    }

    /// Whether so much is waiting that it should not be kept in memory.
    pub fn is_crowded(&self) -> bool {
        let waiting = self.resting.iter().chain(&self.locked).flat_map(|(_, lot)| lot.jobs());
        let sizes: HashMap<_, _> = waiting.map(|job| (Arc::as_ptr(job), job.webhook.body.len())).collect();
        sizes.values().sum::<usize>() > MAX_WAITING_BYTES
    }

    /// Gives up on the items that are waiting, and returns the sequences of their webhooks.
    pub fn drop_waiting(&mut self) -> HashSet<i64> {
        let waiting: Vec<_> = self.resting.drain(..).chain(self.locked.take()).collect();
        waiting.iter().flat_map(|(_, lot)| lot.jobs()).filter_map(|job| job.webhook.stream_seq).collect()
    }

    /// Forgets all but how large a lot may be.
    pub fn clear(&mut self) {
        *self = Self { item_limit: self.item_limit, ..Self::default() };
    }

    fn next_lot(&mut self) -> Option<Lot> {
        let limit = self.item_limit.unwrap_or(MAX_ITEMS);
        if let Some(mut lot) = self.fresh.pop_front() {
            let mut rest = lot.split_off(limit);
            if lot.completes().next().is_none() {
                // The rest of a huge body takes turns with other traffic.
                let others = rest.split_off(rest.len_of_first());
                self.aside.push(std::mem::replace(&mut rest, others));
            }
            if !rest.is_empty() {
                self.fresh.push_front(rest);
            }
            return Some(lot);
        }
        if !self.to_park.is_empty() && (self.aside.is_empty() || self.to_park.len() >= PARKED_TOGETHER) {
            return Some(std::mem::take(&mut self.to_park));
        }
        let now = Instant::now();
        if self.slowed_until().is_some_and(|until| until > now) {
            return Some(std::mem::take(&mut self.to_park)).filter(|lot| !lot.is_empty());
        }
        if let Some((until, lot)) = self.locked.as_mut().filter(|(until, _)| *until <= now) {
            *until = now + REST;
            return Some(std::mem::take(lot));
        }
        let rested = || self.resting.iter().position(|(until, _)| *until <= now);
        let mut lot = match rested() {
            Some(index) if self.aside.is_empty() => self.resting.remove(index).1,
            _ => self.aside.pop()?,
        };
        self.aside.extend(Some(lot.split_off(limit)).filter(|rest| !rest.is_empty()));
        Some(lot)
    }

    fn slowed_until(&self) -> Option<Instant> {
        let failures = self.failures.as_ref().filter(|failures| failures.count >= FAILURES_TO_SLOW_DOWN)?;
        Some(failures.last_at + SLOWED_PAUSE)
    }

    fn succeeded(&mut self, lot: &Lot, outcome: &Outcome, took: Duration, mode: &Mode) {
        self.failures = None;
        if !mode.is_live {
            self.uncounted = self.uncounted + outcome.counts();
        }
        if let Some(limit) = self.item_limit.filter(|limit| took < QUICK && 2 * lot.len() > *limit) {
            self.item_limit = Some(2 * limit).filter(|limit| *limit < MAX_ITEMS);
        }
    }

    async fn failed(&mut self, conn: &mut Conn, mut lot: Lot, fault: &Fault) -> anyhow::Result<()> {
        if fault.is_lock_wait() {
            return self.met_lock(conn, lot).await;
        }
        if fault.blames_data() {
            if lot.len() == 1 {
                self.to_park.append(lot.into_dead_letters(&fault.to_string()))
            } else {
                self.divide(lot)
            }
            return Ok(());
        }
        let now = Instant::now();
        let (count, first_at) =
            self.failures.as_ref().map_or((0, now), |earlier| (earlier.count, earlier.first_at));
        let last = format!("cannot write to PostgreSQL ({}): {}", fault.code, fault.message);
        self.failures = Some(Failures { count: count + 1, first_at, last_at: now, last });
        if fault.is_time_out() && lot.len() > 1 {
            self.item_limit = Some((lot.len() / SHRINK).max(1));
            self.aside.push(lot);
            return Ok(());
        }

        let stored = traffic::totals(conn).await? + self.uncounted;
        let suspicion = Suspicion::after(lot.suspicion.take(), fault, stored);
        let has_content = lot
            .items()
            .any(|item| matches!(&item.record, Record::Message(message) if message.content.is_some()));
        let evidence = Evidence { stored, has_content, are_others_failing: !self.resting.is_empty(), now };
        if lot.len() == 1 && suspicion.is_confirmed(fault, &evidence) {
            self.to_park.append(lot.into_dead_letters(&fault.to_string()));
            return Ok(());
        }
        let rest = (suspicion.age() / 2).clamp(REST, LONGEST_REST);
        lot.suspicion = Some(suspicion);
        if lot.len() > 1 {
            self.divide(lot)
        } else {
            self.resting.push((now + rest, lot))
        }
        Ok(())
    }

    async fn met_lock(&mut self, conn: &mut Conn, mut lot: Lot) -> anyhow::Result<()> {
        let before = lot.len();
        self.set_locked_aside(conn, &mut lot).await?;
        lot.lock_failures += u32::from(lot.len() == before);
        match lot.lock_failures {
            _ if lot.is_empty() => {}
            // The cause is taken out, or the lock may have been brief.
            0 | 1 => self.fresh.push_front(lot),
            // It is not on a lead, so it is on something that a CRM's trigger touches.
            _ if lot.len() > 1 => self.divide(lot),
            failures => self.resting.push((Instant::now() + (REST * failures).min(LONGEST_REST), lot)),
        }
        Ok(())
    }

    async fn set_locked_aside(&mut self, conn: &mut Conn, lot: &mut Lot) -> anyhow::Result<()> {
        let keys = locked_people(conn, lot).await?;
        let (until, mut locked) =
            self.locked.take().unwrap_or_else(|| (Instant::now() + REST, Lot::default()));
        // Whoever already waits keeps waiting, so that their later items do not overtake the earlier.
        let waiting: HashSet<_> = locked.items().flat_map(|item| &item.keys).cloned().collect();
        locked.append(
            lot.extract(|item| item.keys.iter().any(|key| keys.contains(key) || waiting.contains(key))),
        );
        self.locked = (!locked.is_empty()).then_some((until, locked));
        Ok(())
    }

    fn divide(&mut self, mut lot: Lot) {
        let size = if lot.len() <= ONE_BY_ONE { 1 } else { lot.len().div_ceil(2) };
        let mut parts = Vec::new();
        while !lot.is_empty() {
            let rest = lot.split_off(size);
            parts.push(std::mem::replace(&mut lot, rest));
        }
        // Whole webhooks go before the pieces of a large one, and otherwise the earlier before the later.
        parts.sort_by_key(|part| part.completes().next().is_none());
        self.aside.extend(parts.into_iter().rev());
    }

    /// For a dead letter, which is already known to fail alone: gives the error, where another item would
    /// be given time.
    pub async fn try_once(
        &mut self,
        conn: &mut Conn,
        mode: &Mode,
    ) -> anyhow::Result<Result<Outcome, String>> {
        let mut first = self.step(conn, mode).await?;
        if let Some(fault) = first.fault.filter(|fault| !fault.blames_data() && !fault.is_lock_wait()) {
            return Ok(Err(fault.to_string()));
        }
        first.outcome.add(self.finish(conn, mode).await?.outcome);
        Ok(Ok(first.outcome))
    }

    /// Steps until all that is left must wait.
    pub async fn run(&mut self, conn: &mut Conn, mode: &Mode) -> anyhow::Result<Done> {
        self.step_while(conn, mode, |list| {
            !list.is_only_waiting() || list.due_at().is_some_and(|due| due <= Instant::now())
        })
        .await
    }

    /// Steps until nothing is left, waiting for locks.
    pub async fn finish(&mut self, conn: &mut Conn, mode: &Mode) -> anyhow::Result<Done> {
        self.step_while(conn, mode, |_| true).await
    }

    async fn step_while(
        &mut self,
        conn: &mut Conn,
        mode: &Mode,
        goes_on: fn(&Self) -> bool,
    ) -> anyhow::Result<Done> {
        let mut all = Done::default();
        while let Some(due) = self.due_at().filter(|_| goes_on(self)) {
            if let Some(failures) =
                self.failures.as_ref().filter(|failures| failures.first_at.elapsed() > GIVE_UP)
            {
                anyhow::bail!("{}", failures.last);
            }
            if due > Instant::now() {
                tokio::time::sleep_until(due.into()).await;
            }
            let done = self.step(conn, mode).await?;
            all.outcome.add(done.outcome);
            all.finished.extend(done.finished);
        }
        Ok(all)
    }
}
