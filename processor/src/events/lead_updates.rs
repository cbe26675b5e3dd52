//! Turns the changes that a trigger noted into `lead.updated`. Several to one lead may give one event.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use bustia_rules::event::{Event, EventType, Particulars};
use bustia_rules::time::Time;

use crate::ingest::announce::payloads;
use crate::jobs::{Job, Next};
use crate::journal::state::ensure_has_journal;
use crate::people::lead_changes;
use crate::postgres::locks::Lock;
use crate::postgres::{End, in_order, transaction};
use crate::queue::Queue;

/// Few enough that ingest does not notice the wait for their locks.
const AT_ONCE: i64 = 500;

pub struct LeadUpdates {
    pub queue: Queue,
    /// Set once a destination asks for these events. Until then this costs no query.
    pub is_wanted: Arc<AtomicBool>,
}

impl Job for LeadUpdates {
    const NAME: &'static str = "lead updates";

    fn may_run(&self) -> bool {
        self.is_wanted.load(Ordering::Relaxed) && self.queue.gate.owns_stream()
    }

    async fn turn(&mut self) -> anyhow::Result<Next> {
        announce_all(&self.queue).await?;
        Ok(Next::AfterCommit(Duration::ZERO))
    }
}

async fn announce_all(queue: &Queue) -> anyhow::Result<()> {
    let mut conn = queue.database.pooled().await?;
    while lead_changes::any(&conn).await? {
        transaction(&mut conn, End::Commit, async |conn| {
            ensure_has_journal(conn).await?;
            in_order!(Lock::Erasure.share_until_commit(conn), Lock::People.share_until_commit(conn))?;
            let event = |(id, changed)| Event {
                lead_id: Some(id),
                particulars: Some(Particulars::Update { changed }),
                ..Event::new(EventType::LeadUpdated, Time::now())
            };
            let events: Vec<_> = lead_changes::take(conn, AT_ONCE).await?.into_iter().map(event).collect();
            payloads::announce(conn, &events).await
        })
        .await?;
    }
    Ok(())
}
