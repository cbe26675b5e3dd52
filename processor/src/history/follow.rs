//! Fills a second database and keeps it current. It only reads from NATS, and stays behind what processors have
//! acked: the rest is live traffic, whose events are due from whichever database the stream then serves.

use std::time::Duration;

use super::filter::Filter;
use super::reader::{ALWAYS, History};
use super::replay::Replay;
use super::{recovery, rewind};
use crate::archive::Archive;
use crate::archive::index::Stretch;
use crate::ingest::Mode;
use crate::ingest::tables::progress;
use crate::nats::{self, Broker};
use crate::ownership;
use crate::postgres::connect::{Database, Purpose};
use crate::postgres::{Conn, End, transaction};
use crate::privacy::log::ErasureSync;

const LOOK_EVERY: Duration = Duration::from_millis(500);
const RETRY_EVERY: Duration = Duration::from_secs(2);

pub struct Follower<'a> {
    pub broker: &'a Broker,
    pub database: &'a Database,
    pub archive: Option<Archive>,
    pub mode: Mode,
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
        let mut conn = self.database.connect(Purpose::Ingest).await?;
        let mut erasures = ErasureSync::new(self.database, &self.mode, false);
        let (connection, mut read_below) = (self.broker.connection_number(), None);
        while ownership::check_connection(self.broker, self.database, &conn).await?.is_err() {
            // NATS may have been restored while it was away.
            anyhow::ensure!(connection == self.broker.connection_number(), "the connection to NATS was lost");
            erasures.reconcile(self.broker, &conn).await?;
            let is_first_pass = read_below.is_none();
            read_below = Some(self.pass(&mut conn, read_below.take(), &mut erasures, on_stored).await?);
            if is_first_pass {
                tracing::info!("caught up, and now following");
            }
            tokio::time::sleep(LOOK_EVERY).await;
        }
        Ok(())
    }

    /// Stores what is missing after the `earlier` pass, and returns what has now been read.
    async fn pass(
        &self,
        conn: &mut Conn,
        earlier: Option<Stretch>,
        erasures: &mut ErasureSync,
        on_stored: &impl Fn(usize),
    ) -> anyhow::Result<Stretch> {
        let mut stream = self.broker.stream().await?;
        let name = nats::identity(&stream);
        let acked =
            nats::consumer_info(&stream).await?.map_or(0, |consumer| consumer.ack_floor.stream_sequence);
        let acked = Stretch { stream: name.clone(), sequences: 1..acked.cast_signed() + 1 };
        let earlier = earlier.filter(|earlier| earlier.stream == name);
        let from = earlier.as_ref().map_or(1, |earlier| earlier.sequences.end);
        if earlier.is_some() && from >= acked.sequences.end {
            return Ok(Stretch { sequences: 1..from, ..acked });
        }

        let known = progress::of(conn, &name).await?.unwrap_or_default();
        if earlier.is_none()
            && let Some(fork) = rewind::find(&mut stream, &known, true).await?
        {
            transaction(conn, End::Commit, async |conn| {
                progress::forget_from(conn, &name, &known, fork).await
            })
            .await?;
        }
        let history = History::open(Some(stream), self.archive.clone()).await?;
        let mut wanted = if earlier.is_none() { history.former(&ALWAYS) } else { Vec::new() };
        wanted.push(Stretch { stream: name, sequences: from..acked.sequences.end });
        let mut missing = Vec::new();
        for of_one_stream in wanted.chunk_by(|a, b| a.stream == b.stream) {
            missing.extend(recovery::lacking(conn, of_one_stream).await?);
        }

        let replay = Replay {
            history: &history,
            times: ALWAYS,
            filter: &Filter::default(),
            shredder: None,
            mode: self.mode.clone(),
        };
        let on_done = async |conn: &mut Conn, count, _: &_| {
            on_stored(count);
            // The first pass can take hours.
            erasures.reconcile(self.broker, conn).await
        };
        for damage in replay.run(conn, missing, on_done).await? {
            tracing::error!("following without a segment of the archive: {damage}");
        }
        Ok(acked)
    }
}
