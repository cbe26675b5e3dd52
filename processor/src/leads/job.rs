//! Follows what a CRM does to `leads` in SQL.

use std::time::Duration;

use bustia_rules::party::PersonId;
use bustia_shared::throttle::Throttle;

use super::{edit, lead_edits};
use crate::ingest::Mode;
use crate::postgres::fault::Fault;
use crate::postgres::{End, transaction};
use crate::queue::Queue;

const EVERY: Duration = Duration::from_millis(400);
const PAGE: i64 = 100;

pub struct Follower<'a> {
    pub queue: &'a Queue,
    pub mode: Mode,
}

impl Follower<'_> {
    pub async fn run(&self) -> ! {
        let (log, mut wake_ups) = (Throttle::default(), self.queue.wake_ups());
        loop {
            // The consumer reports an outage.
            if self.queue.clearance.is_served() && self.follow_all(&log).await.is_ok_and(|found| !found) {
                Queue::rest(&mut wake_ups).await;
            }
            tokio::time::sleep(EVERY).await;
        }
    }

    /// One that fails, as when its lead is locked, waits for the next round and holds up no other. Returns whether
    /// there were any.
    async fn follow_all(&self, log: &Throttle) -> anyhow::Result<bool> {
        let (mut conn, mut last) = (self.queue.database.pooled().await?, PersonId(i64::MIN));
        loop {
            let page = lead_edits::after(&conn, last, PAGE).await?;
            for id in page.iter().copied() {
                match transaction(&mut conn, End::Commit, async |conn| {
                    edit::follow(conn, id, &self.mode).await
                })
                .await
                {
                    Ok(Some(refusal)) => {
                        tracing::warn!(lead = id.0, "put back a phone that was set in SQL: {refusal}")
                    }
                    Err(error) if log.allows() => {
                        tracing::warn!(
                            lead = id.0,
                            "cannot follow a phone that was set in SQL, and will retry: {}",
                            Fault::without_data(&error)
                        );
                    }
                    Ok(None) | Err(_) => {}
                }
            }
            let Some(id) = page.last() else { return Ok(last != PersonId(i64::MIN)) };
            last = *id;
        }
    }
}
