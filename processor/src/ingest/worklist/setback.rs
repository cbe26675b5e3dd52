//! What becomes of a lot that did not commit: it is halved, it waits, or it is parked.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use bustia_rules::item::Record;

use super::blame::{Evidence, Suspicion};
use super::lot::Lot;
use super::{Failures, REST, SHRINK, Worklist};
use crate::ingest::commit::locked_people;
use crate::ingest::tables::traffic;
use crate::postgres::Conn;
use crate::postgres::fault::Fault;

/// Halving a lot this small saves nothing.
const ONE_BY_ONE: usize = 8;
const TAKE_TURNS_FOR: Duration = Duration::from_secs(30);
const LONGEST_REST: Duration = Duration::from_secs(4);

impl Worklist {
    pub(super) async fn failed(
        &mut self,
        conn: &mut Conn,
        mut lot: Lot,
        fault: &Fault,
    ) -> anyhow::Result<()> {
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
        if lot.len() == before {
            lot.lock_failures += 1;
            self.takes_turns_until = Some(Instant::now() + TAKE_TURNS_FOR);
        }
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

    pub(super) async fn set_locked_aside(&mut self, conn: &mut Conn, lot: &mut Lot) -> anyhow::Result<()> {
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
}
