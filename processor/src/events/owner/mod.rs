//! Delivers to one destination, for as long as this processor holds its lease.
//!
//! The owner finds new events in bulk, keeps each person's order in memory, and records what was heard in bulk. Its one
//! exchange with the database runs beside its requests, so neither waits for the other.

mod bidding;
mod exchanging;
mod posting;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bustia_rules::destination_health::DestinationHealth;
use bustia_shared::throttle::Throttle;
use chrono::{DateTime, Utc};
use futures_util::future::{BoxFuture, OptionFuture};
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use tokio_util::sync::CancellationToken;

pub use self::bidding::Courier;
use self::posting::Posted;
use super::destinations::Destination;
use super::exchange::{Lease, Request};
use super::gaps::Gaps;
use super::lines::{Lines, Name};
use super::probes::Probes;
use super::read_ahead::ReadAhead;
use super::unread::Unread;
use crate::jobs::activity::Commits;
use crate::postgres::fault::Fault;

const RELEASE_AFTER: Duration = Duration::from_secs(3);
const RETRY_AFTER: Duration = Duration::from_millis(500);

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
    /// The lines in which a turn was answered since the exchange began. What it read of them may predate a handover.
    answered_turns: HashSet<Name>,

    posts: FuturesUnordered<BoxFuture<'a, Posted>>,
    statuses_in_flight: usize,
    /// What the database has yet to hear.
    unsettled: Request,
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
            answered_turns: HashSet::new(),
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
