//! Delivers to one destination, for as long as this processor holds its lease.
//!
//! The owner finds new events in bulk, keeps each person's order in memory, and records what was heard in bulk. Its one
//! exchange with the database runs beside its requests, so neither waits for the other.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bustia_rules::destination_health::{DestinationHealth, Sign};
use bustia_shared::throttle::Throttle;
use chrono::{DateTime, Utc};
use futures_util::future::{BoxFuture, OptionFuture};
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use tokio_util::sync::CancellationToken;

use super::destinations::Destination;
use super::exchange::{self, Failure, Lease, Reply, Request};
use super::gaps::{self, Gaps};
use super::lines::{Id, Lane, Lines, Waiting};
use super::post::{self, Refusal};
use super::probes::Probes;
use super::read_ahead::ReadAhead;
use super::unread::Unread;
use crate::jobs::activity::Commits;
use crate::metrics::Counters;
use crate::postgres::fault::Fault;
use crate::queue::Queue;
use crate::queue::retry::RetryPolicy;

const RENEW_EVERY: Duration = Duration::from_secs(1);
/// It stops posting this long before another may begin.
const LEASE_MARGIN: Duration = Duration::from_secs(1);
const RELEASE_AFTER: Duration = Duration::from_secs(3);
const SETTLE_WITHIN: Duration = Duration::from_millis(50);
const RETRY_AFTER: Duration = Duration::from_millis(500);
const CHECKED_AT_ONCE: usize = 32;
/// Later events wait in the database until there is room.
const MOST_KNOWN: usize = 250_000;

/// What the owners of all destinations share.
#[derive(Clone)]
pub struct Courier {
    pub queue: Queue,
    pub client: reqwest::Client,
    pub retries: RetryPolicy,
    pub outcomes: Counters,
}

struct Posted {
    id: Id,
    lane: Lane,
    to: Arc<Destination>,
    /// A probe that comes before the event's time. It is not counted, and a failure keeps that time.
    is_early: bool,
    outcome: Result<(), Refusal>,
}

struct Owner<'a> {
    courier: &'a Courier,
    log: &'a Throttle,
    lease: Lease,
    renewed_at: Instant,
    /// None until the first reply.
    to: Option<Arc<Destination>>,
    health: DestinationHealth,
    probes: Probes,
    /// The database's time, and when that was read.
    clock: (DateTime<Utc>, Instant),
    /// How far that may be behind. It is added to the start of a wait, so that none is cut short.
    clock_lag: Duration,
    last_sequence: i64,

    lines: Lines,
    unread: Unread,
    gaps: Gaps,
    first_awaited: i64,
    may_find_more: bool,
    read_ahead: ReadAhead,

    posts: FuturesUnordered<BoxFuture<'a, Posted>>,
    statuses_in_flight: usize,
    /// What the database has yet to hear.
    unsettled: Request,
}

impl Courier {
    /// Bids for the destination whenever it has events, until told to stop.
    pub async fn serve(self, destination: String, stop: CancellationToken) {
        let (mut commits, log) = (self.queue.activity.commits(), Throttle::default());
        while !stop.is_cancelled() {
            let has_waiting =
                self.take_turn(&destination, &mut commits, &log, &stop).await.unwrap_or_else(|error| {
                    complain(&log, &destination, &error);
                    true
                });
            let pause = async {
                if has_waiting { tokio::time::sleep(RETRY_AFTER).await } else { commits.next().await }
            };
            stop.run_until_cancelled(pause).await;
        }
    }

    /// Returns whether events may be waiting that no commit will announce.
    async fn take_turn(
        &self,
        destination: &str,
        commits: &mut Commits,
        log: &Throttle,
        stop: &CancellationToken,
    ) -> anyhow::Result<bool> {
        let Some(state) = self.queue.gate.open().await? else { return Ok(true) };
        let lease =
            Lease { destination: destination.into(), owner: rand::random(), incarnation: state.incarnation };
        let (renewed_at, database) = (Instant::now(), &self.queue.database);
        let bid = lease.bid(&*database.pooled().await?).await?;
        let Some(last_sequence) = bid.last_sequence else { return Ok(bid.has_waiting) };

        let mut owner = Owner::new(self, log, lease, renewed_at, last_sequence);
        let has_emptied = owner.deliver(commits, stop).await;
        while let Some(posted) = owner.posts.next().await {
            owner.ended(posted);
        }
        owner.unsettled.renewal = Some(owner.last_sequence);
        owner.lease.release(&*database.pooled().await?, &owner.unsettled).await?;
        Ok(!has_emptied)
    }
}

impl<'a> Owner<'a> {
    fn new(
        courier: &'a Courier,
        log: &'a Throttle,
        lease: Lease,
        renewed_at: Instant,
        last_sequence: i64,
    ) -> Self {
        Self {
            courier,
            log,
            lease,
            renewed_at,
            last_sequence,
            to: None,
            health: DestinationHealth::default(),
            probes: Probes::default(),
            clock: (Utc::now(), Instant::now()),
            clock_lag: Duration::ZERO,
            lines: Lines::default(),
            unread: Unread::default(),
            gaps: Gaps::default(),
            first_awaited: 0,
            may_find_more: true,
            read_ahead: ReadAhead::default(),
            posts: FuturesUnordered::new(),
            statuses_in_flight: 0,
            unsettled: Request::default(),
        }
    }

    /// Returns true once nothing has waited for a while, and false if it must stop or has lost the lease.
    async fn deliver(&mut self, commits: &mut Commits, stop: &CancellationToken) -> bool {
        let (mut exchange, mut has_news) = (None::<BoxFuture<'a, _>>, true);
        let (mut exchanged_at, mut not_before, mut busy_at) =
            (Instant::now(), Instant::now(), Instant::now());
        loop {
            let is_starved = !stop.is_cancelled() && self.post_all_that_may_go();
            if self.lines.len() > 0 {
                busy_at = Instant::now();
            }
            let pause = if has_news || is_starved || self.wants_to_find_more() {
                Duration::ZERO
            } else {
                self.pause()
            };
            let next_exchange = (exchanged_at + pause).max(not_before);
            if exchange.is_none() {
                if (stop.is_cancelled() && self.posts.is_empty()) || !self.courier.queue.gate.owns_stream() {
                    return false;
                }
                if !has_news && busy_at.elapsed() > RELEASE_AFTER {
                    return true;
                }
                if next_exchange <= Instant::now() {
                    let (request, lease, gate) =
                        (self.request(), self.lease.clone(), &self.courier.queue.gate);
                    (exchanged_at, has_news) = (Instant::now(), false);
                    exchange = Some(async move { (lease.exchange(gate, &request).await, request) }.boxed());
                }
            }

            let is_exchanging = exchange.is_some();
            tokio::select! {
                biased;
                Some((reply, request)) = OptionFuture::from(exchange.as_mut()) => {
                    exchange = None;
                    match reply {
                        Ok(Some(reply)) => self.hear(reply, &request, exchanged_at),
                        Ok(None) => return false,
                        Err(error) => {
                            complain(self.log, &self.lease.destination, &error);
                            self.ask_again(request);
                            (not_before, has_news) = (Instant::now() + RETRY_AFTER, true);
                        }
                    }
                }
                () = commits.next(), if !has_news => has_news = true,
                Some(posted) = self.posts.next() => {
                    self.ended(posted);
                    while let Some(Some(posted)) = self.posts.next().now_or_never() {
                        self.ended(posted);
                    }
                }
                () = tokio::time::sleep_until(next_exchange.into()), if !is_exchanging => {}
                () = stop.cancelled(), if !stop.is_cancelled() => {}
            }
        }
    }

    /// Returns whether an event could go if it had been read.
    fn post_all_that_may_go(&mut self) -> bool {
        let (now, Some(to)) = (self.now(), self.to.clone()) else { return false };
        self.lines.advance(now, self.first_awaited);
        self.read_ahead.forget_stale();
        let has_lease = self.renewed_at.elapsed() + LEASE_MARGIN < exchange::LEASE;
        if !has_lease || self.health.is_gone || self.health.is_paused(now) || self.wants_to_find_more() {
            return false;
        }
        if self.health.is_down() {
            let Some((id, is_early)) = self.next_probe() else { return false };
            let is_posted = self.post(id, Lane::Urgent, is_early, &to);
            if is_posted {
                self.probes.made(is_early, Instant::now());
            }
            return !is_posted;
        }

        // Statuses may have only half of the requests, so that a campaign delays no message.
        let limit = to.max_in_flight.unsigned_abs() as usize;
        let mut is_starved = false;
        for lane in [Lane::Urgent, Lane::Statuses] {
            while self.posts.len() < limit
                && (lane == Lane::Urgent || self.statuses_in_flight < (limit / 2).max(1))
            {
                let Some(id) = self.lines.ready(lane).next() else { break };
                if !self.post(id, lane, false, &to) {
                    is_starved = true;
                    break;
                }
            }
        }
        is_starved
    }

    /// An event can fail for its own reasons, so the newest that is due goes first. With none due, one is tried early.
    fn next_probe(&self) -> Option<(Id, bool)> {
        let (now, due) = (
            Instant::now(),
            self.lines.ready(Lane::Urgent).next_back().or(self.lines.ready(Lane::Statuses).next_back()),
        );
        let early = || {
            self.lines
                .next_due()
                .map(|(_, id)| id)
                .filter(|id| self.lines.get(*id).is_some_and(|event| event.attempts > 0))
        };
        match due {
            _ if !self.posts.is_empty() => None,
            Some(id) => self.probes.allows(false, now).then_some((id, false)),
            None => early().filter(|_| self.probes.allows(true, now)).map(|id| (id, true)),
        }
    }

    /// False if the event has not been read.
    fn post(&mut self, id: Id, lane: Lane, is_early: bool, to: &Arc<Destination>) -> bool {
        let Some(content) = self.read_ahead.take(id) else { return false };
        // Never less than the time in microseconds, so that it still rises after a restore.
        self.last_sequence = (self.last_sequence + 1).max(self.clock.0.timestamp_micros());
        let sequence =
            self.lines.begin(id, self.last_sequence).and_then(|event| event.sequence).unwrap_or_default();
        self.statuses_in_flight += usize::from(lane == Lane::Statuses);

        let (client, to) = (&self.courier.client, to.clone());
        self.posts.push(Box::pin(async move {
            let outcome = match content.body {
                Some(body) => post::webhook(client, &to, body, content.signature.as_deref()).await,
                None => post::event(client, &to, &content.event_id, sequence, &content.payload).await,
            };
            Posted { id, lane, to, is_early, outcome }
        }));
        true
    }

    fn ended(&mut self, Posted { id, lane, to, is_early, outcome }: Posted) {
        self.statuses_in_flight -= usize::from(lane == Lane::Statuses);
        let (now, event) = (self.now() + self.clock_lag, self.lines.remove(id));
        // What a former URL answered says nothing about this one.
        let is_former = self.to.as_ref().is_some_and(|current| current.url != to.url);
        let Err(Refusal { mut sign, error }) = outcome else {
            self.courier.outcomes.count("delivered");
            self.unsettled.delivered.push(id);
            return self.note(Sign::Accepted, now);
        };
        if self.log.allows() {
            tracing::warn!(destination = to.name, "cannot deliver an event: {error}");
        }
        let Some(event) = event else { return };
        if sign == Sign::Failed && event.attempts > 0 {
            sign = Sign::FailedAgain;
        }
        if !is_former {
            self.note(sign, now);
        }

        // After a pause or a 410 the whole destination waits, so the event itself need not.
        let is_excused = is_former || matches!(sign, Sign::Gone | Sign::AsksToWait(_));
        let (attempts, retry_at) = match event.attempts {
            attempts if is_early => (attempts, Some(event.due_at)),
            attempts if is_excused => (attempts, Some(now)),
            before => {
                // Attempts that were hurried must not shorten the time for which an event is kept.
                let kept_until =
                    Some(event.created_at + self.courier.retries.total()).filter(|until| *until > now);
                (
                    before + 1,
                    self.courier.retries.wait_after(before + 1).map(|wait| now + wait).or(kept_until),
                )
            }
        };
        self.courier.outcomes.count(if retry_at.is_some() { "failed" } else { "exhausted" });
        self.unsettled.failures.retain(|earlier| earlier.id != id);
        self.unsettled.failures.push(Failure { id, error, attempts, sequence: event.sequence, retry_at });
        if let Some(due_at) = retry_at {
            self.lines.put(Waiting { attempts, due_at, ..event });
        }
    }

    fn note(&mut self, sign: Sign, now: DateTime<Utc>) {
        let before = self.health.clone();
        self.health.note(sign, now);
        if self.health != before {
            self.unsettled.health = Some(self.health.clone());
            self.unsettled.hurries |= before.is_down() && !self.health.is_down();
        }
        if self.health.is_down() && !before.is_down() {
            self.probes = Probes::default();
        }
    }

    fn request(&mut self) -> Request {
        let (ahead, has_room) = (self.read_ahead.wanted(), self.read_ahead.has_room());
        let mut to_read = match self.health.is_down() {
            true => Vec::from_iter(self.next_probe().map(|(id, _)| id)),
            false if self.health.is_gone || self.health.is_paused(self.now()) => Vec::new(),
            false if has_room => self.lines.upcoming(ahead + self.posts.len()),
            false => [Lane::Urgent, Lane::Statuses]
                .iter()
                .filter_map(|lane| self.lines.ready(*lane).next())
                .collect(),
        };
        if !self.health.is_down() && self.renewed_at.elapsed() >= RENEW_EVERY {
            // An erasure may have deleted them, which only reading shows.
            to_read.extend(self.lines.some_in_the_way(CHECKED_AT_ONCE));
        }
        to_read.retain(|id| !self.read_ahead.has(*id));
        Request {
            renewal: (self.renewed_at.elapsed() >= RENEW_EVERY).then_some(self.last_sequence),
            unread: self.unread.clone(),
            to_find: if self.lines.len() < MOST_KNOWN { exchange::FOUND_AT_ONCE } else { 0 },
            found_whole: if has_room && !self.health.is_down() {
                ahead.saturating_sub(self.lines.len())
            } else {
                0
            },
            to_read,
            ..std::mem::take(&mut self.unsettled)
        }
    }

    fn hear(&mut self, reply: Reply, request: &Request, asked_at: Instant) {
        if request.renewal.is_some() {
            self.renewed_at = asked_at;
        }
        // An operator may have revived it.
        if self.unsettled.health.is_none() {
            self.health = reply.health;
        }
        (self.to, self.clock) = (Some(Arc::new(reply.destination)), (reply.now, Instant::now()));

        self.clock_lag = asked_at.elapsed();
        self.may_find_more = reply.found.len() == request.to_find;
        self.unread.advance(
            &reply.found.iter().map(|(_, place)| *place).collect::<Vec<_>>(),
            reply.transactions,
            !self.may_find_more,
        );
        self.first_awaited = self.gaps.first_awaited(&reply.committed, Instant::now());
        self.lines.advance(reply.now, self.first_awaited);

        // Those that ended while the exchange was under way are still in the database as they were.
        let ended: HashSet<_> = self
            .unsettled
            .delivered
            .iter()
            .copied()
            .chain(self.unsettled.failures.iter().map(|failure| failure.id))
            .collect();
        for (event, _) in reply.found {
            match self.lines.get(event.id) {
                Some(known) if ended.contains(&event.id) => {
                    self.lines.put(Waiting { line: event.line, ..known.clone() })
                }
                None if ended.contains(&event.id) => {}
                _ => self.lines.put(event),
            }
        }
        if !self.may_find_more && self.lines.len() < exchange::FOUND_AT_ONCE / 2 {
            self.unread.join_oldest();
        }
        reply.vanished.into_iter().for_each(|id| drop(self.lines.remove(id)));
        self.read_ahead.add(reply.contents.into_iter().filter(|(id, _)| self.lines.get(*id).is_some()));
        if !self.posts.is_empty() || !request.delivered.is_empty() {
            self.courier.queue.activity.stir();
        }
    }

    fn ask_again(&mut self, mut failed: Request) {
        self.unsettled.delivered.append(&mut failed.delivered);
        failed.failures.retain(|old| self.unsettled.failures.iter().all(|new| new.id != old.id));
        self.unsettled.failures.append(&mut failed.failures);
        self.unsettled.health = self.unsettled.health.take().or(failed.health);
        self.unsettled.hurries |= failed.hurries;
    }

    /// How long after one exchange the next is needed, if nothing happens.
    fn pause(&self) -> Duration {
        let Request { delivered, failures, health, .. } = &self.unsettled;
        let until = |at: DateTime<Utc>| (at - self.clock.0).to_std().ok();
        let waits = [
            self.lines.waits_for_gap().then_some(gaps::LOOK_EVERY),
            (!delivered.is_empty() || !failures.is_empty() || health.is_some()).then_some(SETTLE_WITHIN),
            self.lines.next_due().and_then(|(at, _)| until(at)).map(|wait| wait.max(gaps::LOOK_EVERY)),
            self.health.paused_until.and_then(until).map(|wait| wait.max(gaps::LOOK_EVERY)),
        ];
        waits.into_iter().flatten().fold(RENEW_EVERY, Duration::min)
    }

    /// Until all that waits is known, an earlier event of the same person may not be.
    fn wants_to_find_more(&self) -> bool {
        self.may_find_more && self.lines.len() < MOST_KNOWN - exchange::FOUND_AT_ONCE
    }

    fn now(&self) -> DateTime<Utc> {
        self.clock.0 + self.clock.1.elapsed()
    }
}

fn complain(log: &Throttle, destination: &str, error: &anyhow::Error) {
    if log.allows() {
        tracing::warn!(
            destination,
            "cannot work on the queue of events, and will retry: {}",
            Fault::without_data(error)
        );
    }
}
