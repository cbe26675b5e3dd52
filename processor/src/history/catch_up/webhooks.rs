//! Stores the webhooks that a database lacks, from the archive and then from the stream. A webhook is acked only after
//! its commit, so one that is acked and missing here was forgotten.

use std::time::{Duration, Instant};

use anyhow::Context;
use async_nats::jetstream::consumer::Info;
use async_nats::jetstream::stream::Stream;
use bustia_rules::sequences;

use crate::archive::Archive;
use crate::archive::index::Stretch;
use crate::history::filter::Filter;
use crate::history::reader::{ALWAYS, History};
use crate::history::replay::{Replay, Waiting};
use crate::ingest::Mode;
use crate::ingest::tables::progress::{self, Progress};
use crate::nats;
use crate::postgres::Conn;
use crate::postgres::locks::Lock;

const INDEX_DEADLINE: Duration = Duration::from_secs(3);
const RETRY_ARCHIVE_EVERY: Duration = Duration::from_secs(30);

pub struct Webhooks {
    archive: Option<Archive>,
    mode: Mode,
    /// The few items that must wait, as for a locked lead. They are kept between runs, and hold up no live traffic.
    pub waiting: Waiting,
    /// All of the present stream that could be read is stored up to here.
    read_below: i64,
    /// Set until the archive has given all that it holds.
    archive_due_at: Option<Instant>,
}

/// NATS's ack floor can run ahead of messages that still await their ack (nats-server#5727). So it is believed only if
/// more are missing below it than are waiting.
pub fn first_unacked(known: &Progress, consumer: &Info) -> i64 {
    let above_floor = consumer.ack_floor.stream_sequence.cast_signed() + 1;
    let gaps = known.gaps(&(1..above_floor));
    let may_be_waiting = sequences::count(&gaps) <= consumer.num_ack_pending as i64;
    gaps.first().filter(|_| may_be_waiting).map_or(above_floor, |gap| gap.start)
}

impl Webhooks {
    pub fn new(archive: Option<Archive>, mode: Mode) -> Self {
        let archive_due_at = archive.as_ref().map(|_| Instant::now());
        let mode = Mode { is_catch_up: true, ..mode };
        Self { archive, mode, waiting: Waiting::default(), read_below: 1, archive_due_at }
    }

    /// If so, what is still missing is lost.
    pub fn has_read_all(&self) -> bool {
        self.archive_due_at.is_none() && self.waiting.is_empty()
    }

    /// Returns how many it read. An archive that cannot be read is tried again later.
    pub async fn run(&mut self, conn: &mut Conn, stream: &Stream, acked_below: i64) -> anyhow::Result<usize> {
        self.waiting.try_again(conn).await?;
        let (name, below) = (nats::identity(stream), acked_below.max(nats::start_of(stream)));
        let is_archive_due = self.archive_due_at.is_some_and(|at| at <= Instant::now());
        let from = if is_archive_due { 1 } else { self.read_below };
        let present = Stretch { stream: name, sequences: from..below };
        if !is_archive_due && lacking(conn, std::slice::from_ref(&present)).await?.is_empty() {
            return Ok(0);
        }

        // One processor catches up, and the others wait, so that no live webhook's events overtake these.
        Lock::CatchUp.wait_for(conn, || {}).await?;
        let mut read = 0;
        let archive = self.archive.clone().filter(|_| is_archive_due || self.archive_due_at.is_none());
        let with_archive = async {
            let history =
                tokio::time::timeout(INDEX_DEADLINE, History::open(Some(stream.clone()), archive.clone()));
            self.store(conn, &history.await.context("it does not answer")??, &present, &mut read).await
        };
        match with_archive.await {
            Ok(()) => self.archive_due_at = self.archive_due_at.filter(|_| archive.is_none()),
            Err(error) if archive.is_some() => {
                tracing::warn!("cannot catch up from the archive, and will retry: {error:#}");
                self.archive_due_at = Some(Instant::now() + RETRY_ARCHIVE_EVERY);
                self.store(conn, &History::open(Some(stream.clone()), None).await?, &present, &mut read)
                    .await?;
            }
            Err(error) => return Err(error),
        }
        Lock::CatchUp.release(conn).await?;
        self.read_below = self.read_below.max(below);
        Ok(read)
    }

    async fn store(
        &mut self,
        conn: &mut Conn,
        history: &History,
        present: &Stretch,
        read: &mut usize,
    ) -> anyhow::Result<()> {
        let former = lacking(conn, &history.former(&ALWAYS)).await?;
        let missing = [former.clone(), lacking(conn, std::slice::from_ref(present)).await?].concat();

        let replay = Replay {
            history,
            times: ALWAYS,
            filter: &Filter::default(),
            shredder: None,
            mode: self.mode.clone(),
        };
        let count = async |_: &mut Conn, more, _: &_| {
            *read += more;
            Ok(())
        };
        let damage = replay.run(conn, missing, &mut self.waiting, count).await?;
        for damage in &damage {
            tracing::error!("catching up without a segment of the archive: {damage}");
        }

        // What a former stream skipped will never come. In the present one, that is a loss to report.
        if damage.is_empty() && self.waiting.is_empty() {
            for stretch in former {
                progress::write_off(conn, &stretch.stream, &[stretch.sequences]).await?;
            }
        }
        Ok(())
    }
}

/// The parts of these that the database has not stored.
pub async fn lacking(conn: &Conn, stretches: &[Stretch]) -> anyhow::Result<Vec<Stretch>> {
    let mut missing = Vec::new();
    for of_one_stream in stretches.chunk_by(|a, b| a.stream == b.stream) {
        let Some(Stretch { stream, .. }) = of_one_stream.first() else { continue };
        let known = progress::of(conn, stream).await?.unwrap_or_default();
        let gaps = of_one_stream.iter().flat_map(|stretch| known.gaps(&stretch.sequences));
        missing.extend(gaps.map(|sequences| Stretch { stream: stream.clone(), sequences }));
    }
    Ok(missing)
}
