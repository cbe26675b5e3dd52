//! Wins a destination's lease whenever events wait for it, and gives the lease back.

use std::time::Instant;

use bustia_shared::throttle::Throttle;
use futures_util::StreamExt;
use tokio_util::sync::CancellationToken;

use super::{Owner, RETRY_AFTER, complain};
use crate::events::exchange::Lease;
use crate::jobs::activity::Commits;
use crate::metrics::Counters;
use crate::queue::Queue;
use crate::queue::retry::RetryPolicy;

/// What the owners of all destinations share.
#[derive(Clone)]
pub struct Courier {
    pub queue: Queue,
    pub client: reqwest::Client,
    pub retries: RetryPolicy,
    pub outcomes: Counters,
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
