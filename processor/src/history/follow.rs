//! Brings a database that the log does not serve up to date, for a rebuild and for `take-over`. It only reads from NATS,
//! and stays behind what processors have acked: the rest may have made leads whose ids are not yet in the journal.

use std::time::Duration;

use super::catch_up::decisions;
use super::catch_up::webhooks::Webhooks;
use super::rewind;
use crate::archive::Archive;
use crate::ingest::Mode;
use crate::ingest::tables::progress;
use crate::journal::{Journal, ownership};
use crate::nats;
use crate::postgres::connect::Purpose;
use crate::postgres::{Conn, End, transaction};

const LOOK_EVERY: Duration = Duration::from_millis(500);
const RETRY_EVERY: Duration = Duration::from_secs(2);

pub struct Follower<'a> {
    pub journal: &'a Journal,
    pub archive: Option<Archive>,
    pub mode: Mode,
}

/// What has been read of one life of the stream.
pub struct Reading {
    stream: String,
    pub webhooks: Webhooks,
}

impl Follower<'_> {
    /// Waits out any outage, and returns once the stream has come to serve this database.
    pub async fn run(&self, on_stored: impl Fn(usize)) {
        while let Err(error) = self.follow(&on_stored).await {
            tracing::warn!("cannot follow, and will retry: {error:#}");
            tokio::time::sleep(RETRY_EVERY).await;
        }
    }

    async fn follow(&self, on_stored: &impl Fn(usize)) -> anyhow::Result<()> {
        let (broker, database) = (self.journal.nats.broker().await?, &self.journal.database);
        let mut conn = database.connect(Purpose::Ingest).await?;
        let (connection, mut reading) = (broker.connection_number(), None);
        while ownership::check_connection(broker, database, &conn).await?.is_err() {
            // NATS may have been restored while it was away.
            anyhow::ensure!(connection == broker.connection_number(), "the connection to NATS was lost");
            let is_first_pass = reading.is_none();
            let acked_below = self.acked_below().await?;
            decisions::as_outsider(self.journal, &self.mode).await?;
            on_stored(self.store_webhooks(&mut conn, acked_below, &mut reading).await?);
            if is_first_pass {
                tracing::info!("caught up, and now following");
            }
            tokio::time::sleep(LOOK_EVERY).await;
        }
        Ok(())
    }

    /// Comes before the journal is read, which then has all that these webhooks made.
    pub async fn acked_below(&self) -> anyhow::Result<i64> {
        let consumer = nats::consumer_info(&self.journal.nats.broker().await?.stream().await?).await?;
        Ok(consumer.map_or(1, |consumer| consumer.ack_floor.stream_sequence.cast_signed() + 1))
    }

    /// Returns how many it read.
    pub async fn store_webhooks(
        &self,
        conn: &mut Conn,
        acked_below: i64,
        reading: &mut Option<Reading>,
    ) -> anyhow::Result<usize> {
        let mut stream = self.journal.nats.broker().await?.stream().await?;
        let name = nats::identity(&stream);
        let reading = match reading.take().filter(|reading| reading.stream == name) {
            Some(same) => reading.insert(same),
            None => {
                let known = progress::of(conn, &name).await?.unwrap_or_default();
                if let Some(fork) = rewind::find(&mut stream, &known, true).await? {
                    transaction(conn, End::Commit, async |conn| {
                        progress::forget_from(conn, &name, &known, fork).await
                    })
                    .await?;
                }
                reading.insert(Reading {
                    stream: name,
                    webhooks: Webhooks::new(self.archive.clone(), self.mode.clone()),
                })
            }
        };
        reading.webhooks.run(conn, &stream, acked_below).await
    }
}
