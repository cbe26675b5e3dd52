//! The owner's side toward the destination: which events go now, and what follows from each answer.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bustia_rules::destination_health::Sign;
use chrono::{DateTime, Utc};

use super::Owner;
use crate::events::destinations::Destination;
use crate::events::exchange::{self, Failure};
use crate::events::lines::{Id, Lane, Waiting};
use crate::events::post::{self, Refusal};
use crate::events::probes::Probes;

/// It stops posting this long before another may begin.
const LEASE_MARGIN: Duration = Duration::from_secs(1);

pub(super) struct Posted {
    id: Id,
    lane: Lane,
    to: Arc<Destination>,
    /// A probe that comes before the event's time. It is not counted, and a failure keeps that time.
    is_early: bool,
    outcome: Result<(), Refusal>,
}

impl Owner<'_> {
    /// Returns whether an event could go if it had been read.
    pub(super) fn post_all_that_may_go(&mut self) -> bool {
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
    pub(super) fn next_probe(&self) -> Option<(Id, bool)> {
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

    pub(super) fn ended(&mut self, Posted { id, lane, to, is_early, outcome }: Posted) {
        self.statuses_in_flight -= usize::from(lane == Lane::Statuses);
        let (now, event) = (self.now() + self.clock_lag, self.lines.remove(id));
        self.answered_turns.extend(event.iter().filter(|event| event.is_turn).map(|turn| turn.line.clone()));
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
}
