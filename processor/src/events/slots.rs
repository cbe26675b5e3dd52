//! Claims events within a destination's limit on requests at once, which all processors share.

use std::sync::Arc;
use std::time::Instant;

use diesel::QueryResult;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::deliveries::{self, Awaited, Chosen, Delivery, SlotsInUse};
use super::destinations::Destination;
use super::pace::START_WITHIN;
use crate::postgres::Conn;
use crate::queue::claims::Claim;

/// Of the events that a claim holds beyond one for each slot.
const MOST_BYTES_AHEAD: i32 = 1024 * 1024;

pub struct Attempt {
    pub delivery: Delivery,
    /// As it stood at the claim, so a new URL or secret holds from the next attempt.
    pub to: Arc<Destination>,
    pub claimed_at: Instant,
    /// Shared by the events of one claim.
    slots: Arc<Semaphore>,
}

/// One turn at a destination, whose lock the caller holds.
pub struct Turn<'a> {
    pub conn: &'a Conn,
    pub to: Arc<Destination>,
    pub in_use: SlotsInUse,
    pub awaited: Awaited,
    pub claim: Claim,
}

impl Attempt {
    /// None if no slot came free in time.
    pub async fn slot(&self) -> Option<SemaphorePermit<'_>> {
        tokio::time::timeout_at((self.claimed_at + START_WITHIN).into(), self.slots.acquire())
            .await
            .ok()?
            .ok()
    }
}

impl Turn<'_> {
    /// Statuses come second and may have only half of the slots, so that a campaign delays no message.
    pub async fn claim_all(&self, events_for_a_slot: usize) -> QueryResult<Vec<Attempt>> {
        let mut attempts = self.claim_some(false, self.free(), events_for_a_slot).await?;
        let half = (i64::from(self.to.max_in_flight) / 2).max(1);
        let for_bulk = unused(half, self.in_use.by_bulk).min(self.free().saturating_sub(attempts.len()));
        attempts.extend(self.claim_some(true, for_bulk, events_for_a_slot).await?);
        Ok(attempts)
    }

    pub async fn claim_probe(&self, may_be_early: bool) -> QueryResult<Vec<Attempt>> {
        if self.free() == 0 {
            return Ok(Vec::new());
        }
        let chosen = deliveries::choose_probe(self.conn, &self.to.name, self.awaited, may_be_early).await?;
        self.begin(chosen, self.claim, 1).await
    }

    async fn claim_some(
        &self,
        in_bulk: bool,
        slots: usize,
        events_for_a_slot: usize,
    ) -> QueryResult<Vec<Attempt>> {
        let mut chosen =
            deliveries::choose(self.conn, &self.to.name, in_bulk, slots * events_for_a_slot, self.awaited)
                .await?;
        let mut bytes = 0;
        let ahead = chosen.iter().skip(slots).take_while(|event| {
            bytes += event.bytes;
            bytes <= MOST_BYTES_AHEAD
        });
        chosen.truncate(slots + ahead.count());
        // Slots are counted by claim, so each kind needs a number of its own.
        let claim = Claim { number: self.claim.number ^ i64::from(in_bulk), ..self.claim };
        self.begin(chosen, claim, slots).await
    }

    async fn begin(&self, chosen: Vec<Chosen>, claim: Claim, slots: usize) -> QueryResult<Vec<Attempt>> {
        let mut begun = deliveries::begin(self.conn, &self.to.name, chosen, claim, slots).await?;
        begun.sort_unstable_by_key(|delivery| delivery.id);
        let (slots, claimed_at) = (Arc::new(Semaphore::new(slots)), Instant::now());
        let attempt = |delivery| Attempt { delivery, to: self.to.clone(), claimed_at, slots: slots.clone() };
        Ok(begun.into_iter().map(attempt).collect())
    }

    fn free(&self) -> usize {
        unused(self.to.max_in_flight.into(), self.in_use.by_all)
    }
}

fn unused(limit: i64, used: i64) -> usize {
    usize::try_from(limit - used).unwrap_or(0)
}
