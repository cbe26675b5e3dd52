//! Turns the changes that a trigger noted into `lead.updated`. Several to one lead may give one event.

use bustia_rules::event::{Event, EventType};
use bustia_rules::time::Time;
use tokio_util::sync::CancellationToken;

use crate::ingest::announce::payloads;
use crate::people::lead_changes;
use crate::postgres::locks::Lock;
use crate::postgres::{End, in_order, transaction};
use crate::queue::{POLL_EVERY, Queue};

/// Few enough that ingest does not notice the wait for the lock.
const AT_ONCE: i64 = 500;

pub async fn run(queue: &Queue, stop: &CancellationToken) {
    let mut wake_ups = queue.wake_ups();
    while !stop.is_cancelled() {
        // The consumer reports an outage.
        if queue.clearance.is_served() {
            announce_all(queue, stop).await.ok();
        }
        if queue.activity.is_idle() {
            stop.run_until_cancelled(Queue::rest(&mut wake_ups)).await;
        } else {
            tokio::time::timeout(POLL_EVERY, stop.run_until_cancelled(wake_ups.changed())).await.ok();
        }
    }
}

async fn announce_all(queue: &Queue, stop: &CancellationToken) -> anyhow::Result<()> {
    let mut conn = queue.database.pooled().await?;
    while !stop.is_cancelled() && lead_changes::any(&conn).await? {
        transaction(&mut conn, End::Commit, async |conn| {
            in_order!(Lock::Erasure.share_until_commit(conn), Lock::People.hold_until_commit(conn))?;
            let event = |id| Event { lead_id: Some(id), ..Event::new(EventType::LeadUpdated, Time::now()) };
            let events: Vec<_> = lead_changes::take(conn, AT_ONCE).await?.into_iter().map(event).collect();
            payloads::announce(conn, &events).await
        })
        .await?;
    }
    Ok(())
}
