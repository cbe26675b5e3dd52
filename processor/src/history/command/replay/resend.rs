//! `replay --to`: feeds a destination's queue no faster than processors empty it, so that live events never find
//! a long one.

use std::time::{Duration, Instant};

use bustia_shared::bad_setting;

use crate::events::destinations;
use crate::history::retell::Reteller;
use crate::ingest::announce::outbox;
use crate::ingest::{Done, Mode};
use crate::postgres::{Conn, transaction};

/// How many may wait, for each request that the destination takes at once.
const QUEUED_PER_SLOT: i64 = 4;
const LOOK_EVERY: Duration = Duration::from_millis(10);
const PATIENCE: Duration = Duration::from_secs(60);

pub struct Resender {
    reteller: Reteller,
    pub queued: usize,
}

impl Resender {
    pub async fn to(conn: &Conn, name: &str) -> anyhow::Result<Self> {
        let Some(destination) = destinations::find(conn, name).await? else {
            bad_setting!("there is no destination {name}; see `destinations list`");
        };
        Ok(Self { reteller: Reteller::new(destination), queued: 0 })
    }

    pub async fn send(&mut self, conn: &mut Conn, done: &Done, mode: &Mode) -> anyhow::Result<()> {
        let limit = QUEUED_PER_SLOT * i64::from(self.reteller.destination.max_in_flight);
        let webhooks: Vec<_> = done.webhooks().collect();
        for some in webhooks.chunks(usize::try_from(limit)?) {
            if !self.wait_for_room(conn, limit).await? {
                let since = some.iter().map(|webhook| webhook.received_at).min().unwrap_or_default();
                anyhow::bail!(
                    "the destination has taken nothing for a minute; once it and a processor run, go on with --since {}",
                    since.format("%FT%TZ")
                );
            }
            self.queued +=
                transaction(conn, mode.end, async |conn| self.reteller.queue(conn, some, mode).await).await?;
        }
        Ok(())
    }

    /// False if the queue has stopped moving.
    async fn wait_for_room(&self, conn: &Conn, limit: i64) -> anyhow::Result<bool> {
        let (mut fewest, mut moved_at) = (i64::MAX, Instant::now());
        while moved_at.elapsed() < PATIENCE {
            match outbox::replayed_waiting(conn, &self.reteller.destination.name).await? {
                waiting if waiting < limit => return Ok(true),
                waiting if waiting < fewest => (fewest, moved_at) = (waiting, Instant::now()),
                _ => {}
            }
            tokio::time::sleep(LOOK_EVERY).await;
        }
        Ok(false)
    }
}
