//! What becomes of a batch that did not commit: it is halved, it waits, or it is parked.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use bustia_rules::item::Record;

use super::batch::Batch;
use super::blame::{Evidence, Suspicion};
use super::{Failures, REST, SHRINK, Worklist};
use crate::ingest::commit::locked_people;
use crate::ingest::tables::traffic;
use crate::postgres::Conn;
use crate::postgres::fault::Fault;

/// Halving a batch this small saves nothing.
const ONE_BY_ONE: usize = 8;
const TAKE_TURNS_FOR: Duration = Duration::from_secs(30);
const LONGEST_REST: Duration = Duration::from_secs(4);

impl Worklist {
    pub(super) async fn failed(
        &mut self,
        conn: &mut Conn,
        mut batch: Batch,
        fault: &Fault,
    ) -> anyhow::Result<()> {
        if fault.is_lock_wait() {
            return self.met_lock(conn, batch).await;
        }
        if fault.blames_data() {
            if batch.len() == 1 {
                self.to_park.append(batch.into_dead_letters(&fault.to_string()))
            } else {
                self.divide(batch)
            }
            return Ok(());
        }
        let now = Instant::now();
        let (count, first_at) =
            self.failures.as_ref().map_or((0, now), |earlier| (earlier.count, earlier.first_at));
        let last = format!("cannot write to PostgreSQL ({}): {}", fault.code, fault.message);
        self.failures = Some(Failures { count: count + 1, first_at, last_at: now, last });
        if fault.is_time_out() && batch.len() > 1 {
            self.item_limit = Some((batch.len() / SHRINK).max(1));
            self.aside.push(batch);
            return Ok(());
        }

        let stored = traffic::totals(conn).await? + self.uncounted;
        let suspicion = Suspicion::after(batch.suspicion.take(), fault, stored);
        let has_content = batch
            .items()
            .any(|item| matches!(&item.record, Record::Message(message) if message.content.is_some()));
        let evidence = Evidence { stored, has_content, are_others_failing: !self.resting.is_empty(), now };
        if batch.len() == 1 && suspicion.is_confirmed(fault, &evidence) {
            self.to_park.append(batch.into_dead_letters(&fault.to_string()));
            return Ok(());
        }
        let rest = (suspicion.age() / 2).clamp(REST, LONGEST_REST);
        batch.suspicion = Some(suspicion);
        if batch.len() > 1 {
            self.divide(batch)
        } else {
            self.resting.push((now + rest, batch))
        }
        Ok(())
    }

    async fn met_lock(&mut self, conn: &mut Conn, mut batch: Batch) -> anyhow::Result<()> {
        let before = batch.len();
        self.set_locked_aside(conn, &mut batch).await?;
        if batch.len() == before {
            batch.lock_failures += 1;
            self.takes_turns_until = Some(Instant::now() + TAKE_TURNS_FOR);
        }
        match batch.lock_failures {
            _ if batch.is_empty() => {}
            // The cause is taken out, or the lock may have been brief.
            0 | 1 => self.fresh.push_front(batch),
            // It is not on a lead, so it is on something that a CRM's trigger touches.
            _ if batch.len() > 1 => self.divide(batch),
            failures => self.resting.push((Instant::now() + (REST * failures).min(LONGEST_REST), batch)),
        }
        Ok(())
    }

    pub(super) async fn set_locked_aside(
        &mut self,
        conn: &mut Conn,
        batch: &mut Batch,
    ) -> anyhow::Result<()> {
        let keys = locked_people(conn, batch).await?;
        let (until, mut locked) =
            self.locked.take().unwrap_or_else(|| (Instant::now() + REST, Batch::default()));
        // Whoever already waits keeps waiting, so that their later items do not overtake the earlier.
        let waiting: HashSet<_> = locked.items().flat_map(|item| &item.keys).cloned().collect();
        locked.append(
            batch.extract(|item| item.keys.iter().any(|key| keys.contains(key) || waiting.contains(key))),
        );
        self.locked = (!locked.is_empty()).then_some((until, locked));
        Ok(())
    }

    fn divide(&mut self, mut batch: Batch) {
        let size = if batch.len() <= ONE_BY_ONE { 1 } else { batch.len().div_ceil(2) };
        let mut parts = Vec::new();
        while !batch.is_empty() {
            let rest = batch.split_off(size);
            parts.push(std::mem::replace(&mut batch, rest));
        }
        // Whole webhooks go before the pieces of a large one, and otherwise the earlier before the later.
        parts.sort_by_key(|part| part.completes().next().is_none());
        self.aside.extend(parts.into_iter().rev());
    }
}
