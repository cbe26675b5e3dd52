//! Catches up from the archive, on what the database lacks and the stream no longer holds. As in `catch_up.rs`,
//! events are muted. An archive that cannot be read delays this, and never live traffic.

use std::time::{Duration, Instant};

use anyhow::Context;
use async_nats::jetstream::stream::Stream;
use bustia_rules::sequences;
use tokio::time::timeout;

use super::reader::{ALWAYS, History, Read};
use crate::alarms::incidents::{self, Extent, IncidentKind};
use crate::archive::Archive;
use crate::archive::index::Stretch;
use crate::ingest::tables::progress::{self, Progress};
use crate::ingest::{Done, Mode, Worklist, policy};
use crate::nats;
use crate::postgres::Conn;
use crate::postgres::locks::Lock;

const INDEX_DEADLINE: Duration = Duration::from_secs(3);
const SEGMENT_DEADLINE: Duration = Duration::from_secs(20);
const RETRY_EVERY: Duration = Duration::from_secs(30);

pub struct Recovery {
    archive: Option<Archive>,
    mode: Mode,
    /// Set until a run has left nothing undone.
    due_at: Option<Instant>,
}

/// Why a run left something undone.
type Hindrance = anyhow::Error;

impl Recovery {
    pub fn new(archive: Option<Archive>, mode: Mode) -> Self {
        Self { archive, mode, due_at: Some(Instant::now()) }
    }

    /// Returns whether the archive has given all that it can, so that what is still missing is lost.
    pub async fn run(
        &mut self,
        conn: &mut Conn,
        stream: &Stream,
        known: &Progress,
        on_progress: impl Fn(),
    ) -> anyhow::Result<bool> {
        let lacks_trimmed = known.first_gap() < nats::start_of(stream);
        match self.due_at {
            _ if self.archive.is_none() => return Ok(true),
            Some(due_at) if due_at > Instant::now() => return Ok(false),
            None if !lacks_trimmed => return Ok(true),
            _ => {}
        }
        Lock::CatchUp.wait_for(conn, &on_progress).await?;
        let outcome = self.recover(conn, stream, on_progress).await?;
        Lock::CatchUp.release(conn).await?;
        if let Err(hindrance) = &outcome {
            tracing::warn!("cannot catch up from the archive, and will retry: {hindrance:#}");
        }
        self.due_at = outcome.is_err().then(|| Instant::now() + RETRY_EVERY);
        Ok(outcome.is_ok())
    }

    /// The outer error is the database's.
    async fn recover(
        &self,
        conn: &mut Conn,
        stream: &Stream,
        on_progress: impl Fn(),
    ) -> anyhow::Result<Result<(), Hindrance>> {
        let opening = timeout(INDEX_DEADLINE, History::open(None, self.archive.clone()));
        let history = match opening.await.context("it does not answer").flatten() {
            Ok(history) => history,
            Err(hindrance) => return Ok(Err(hindrance)),
        };
        let (present, mut missing) = (nats::identity(stream), Vec::new());
        let mut archived: Vec<_> = history.archived(&ALWAYS).collect();
        for stretch in archived.iter_mut().filter(|stretch| stretch.stream == present) {
            stretch.sequences = sequences::common(&stretch.sequences, &(1..nats::start_of(stream)));
        }
        for of_one_stream in archived.chunk_by(|a, b| a.stream == b.stream) {
            missing.extend(lacking(conn, of_one_stream).await?);
        }

        let (mut reads, mut muted) = (history.read(missing.clone(), ALWAYS), Muted::default());
        let (mut is_whole, mut is_all_stored) = (true, true);
        loop {
            on_progress();
            let read = timeout(SEGMENT_DEADLINE, reads.recv()).await.context("it does not answer");
            match read.and_then(Option::transpose) {
                Ok(Some(Read::Webhooks(name, webhooks))) => {
                    let mut worklist = Worklist::default();
                    worklist.add(webhooks);
                    let done = worklist.run(conn, &Mode { stream: Some(name), ..self.mode.clone() }).await?;
                    muted.note(conn, &done).await?;
                    is_all_stored &= worklist.due_at().is_none();
                }
                Ok(Some(Read::Damage(damage))) => {
                    tracing::error!("catching up without a segment of the archive: {damage}");
                    is_whole = false;
                }
                Ok(None) => break,
                Err(hindrance) => return Ok(Err(hindrance)),
            }
        }
        if !is_all_stored {
            return Ok(Err(anyhow::anyhow!("some items must wait, as for a locked lead")));
        }
        // What a former stream skipped will never come. In the present one, that is a loss to report.
        for stretch in missing.into_iter().filter(|stretch| is_whole && stretch.stream != present) {
            progress::write_off(conn, &stretch.stream, &[stretch.sequences]).await?;
        }
        Ok(Ok(()))
    }
}

/// The parts of these that the database has not stored. They must all be of one stream.
pub async fn lacking(conn: &Conn, stretches: &[Stretch]) -> anyhow::Result<Vec<Stretch>> {
    let Some(Stretch { stream, .. }) = stretches.first() else { return Ok(Vec::new()) };
    let known = progress::of(conn, stream).await?.unwrap_or_default();
    let gaps = stretches.iter().flat_map(|stretch| known.gaps(&stretch.sequences));
    Ok(gaps.map(|sequences| Stretch { stream: stream.clone(), sequences }).collect())
}

/// The one incident of a run. It grows with each batch, so that a crash hides little.
#[derive(Default)]
struct Muted(Option<(i64, Extent)>);

impl Muted {
    async fn note(&mut self, conn: &Conn, done: &Done) -> anyhow::Result<()> {
        // A stream that went back leaves webhooks in the archive that are already stored.
        if !done.outcome.has_news() || policy::read(conn).await?.wanted_events.is_empty() {
            return Ok(());
        }
        let (id, extent) = match &mut self.0 {
            Some(open) => open,
            None => self.0.insert((
                incidents::record(conn, IncidentKind::Muted, Extent::default()).await?,
                Extent::default(),
            )),
        };
        let times = || done.webhooks().map(|webhook| webhook.received_at);
        *extent = Extent {
            webhooks: Some(extent.webhooks.unwrap_or_default() + done.finished.len() as i64),
            since: times().chain(extent.since).min(),
            until: times().chain(extent.until).max(),
        };
        Ok(incidents::widen(conn, *id, *extent).await.map(drop)?)
    }
}
