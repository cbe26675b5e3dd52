//! The owner's side toward the database: when to ask, what to ask for, and what to make of the reply.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};

use super::Owner;
use crate::events::exchange::{self, Reply, Request};
use crate::events::gaps;
use crate::events::lines::{Lane, Waiting};

const RENEW_EVERY: Duration = Duration::from_secs(1);
const SETTLE_WITHIN: Duration = Duration::from_millis(50);
const CHECKED_AT_ONCE: usize = 32;
/// Later events wait in the database until there is room.
const MOST_KNOWN: usize = 250_000;

impl Owner<'_> {
    pub(super) fn request(&mut self) -> Request {
        self.answered_turns.clear();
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

    pub(super) fn hear(&mut self, reply: Reply, request: &Request, asked_at: Instant) {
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
        let is_current =
            |event: &Waiting| self.lines.may_read(event.id) && !self.answered_turns.contains(&event.line);
        self.read_ahead
            .add(reply.contents.into_iter().filter(|(id, _)| self.lines.get(*id).is_some_and(is_current)));
        if !self.posts.is_empty() || !request.delivered.is_empty() {
            self.courier.queue.activity.stir();
        }
    }

    pub(super) fn ask_again(&mut self, mut failed: Request) {
        self.unsettled.delivered.append(&mut failed.delivered);
        failed.failures.retain(|old| self.unsettled.failures.iter().all(|new| new.id != old.id));
        self.unsettled.failures.append(&mut failed.failures);
        self.unsettled.health = self.unsettled.health.take().or(failed.health);
        self.unsettled.hurries |= failed.hurries;
    }

    /// How long after one exchange the next is needed, if nothing happens.
    pub(super) fn pause(&self) -> Duration {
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
    pub(super) fn wants_to_find_more(&self) -> bool {
        self.may_find_more && self.lines.len() < MOST_KNOWN - exchange::FOUND_AT_ONCE
    }
}
