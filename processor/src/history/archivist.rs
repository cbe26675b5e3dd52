//! Copies the stream and the journal into the archive, applies retention to it, and checks its files. Every processor runs one,
//! and they take turns.

use std::sync::Arc;
use std::time::Duration;

use async_nats::jetstream::stream::Stream;
use chrono::{DateTime, TimeDelta, Utc};
use tokio::sync::Notify;

use super::rewind;
use crate::archive::Archive;
use crate::archive::archive_state::{self, ArchiveState};
use crate::archive::index::{Index, Listing};
use crate::archive::inspect::Inspector;
use crate::archive::segment::{self, Entry, Segment};
use crate::ingest::Mode;
use crate::ingest::tables::progress::{Landmark, Progress};
use crate::jobs::{Job, Next};
use crate::journal;
use crate::journal::archive::Copied;
use crate::journal::gate::OutboundGate;
use crate::nats::{self, Nats, reader};
use crate::postgres::connect::{Database, Purpose};
use crate::postgres::locks::Lock;
use crate::postgres::{Conn, installation};
use crate::privacy::scrub_archive;
use rand::seq::IndexedRandom;

/// So this much is at stake if the stream and the database are lost together.
const EVERY: Duration = Duration::from_secs(5);
const INSPECT_EVERY: TimeDelta = TimeDelta::seconds(15);
/// An erasure waits for a turn to end, so a long backlog is copied in several.
const SEGMENTS_PER_TURN: usize = 8;
/// A store that hangs must not keep the lock for ever. Making a lost index again reads every segment.
const TURN_DEADLINE: Duration = Duration::from_secs(3600);

pub struct Archivist<'a> {
    pub archive: Archive,
    pub database: &'a Database,
    pub nats: &'a Nats,
    pub gate: &'a OutboundGate,
    pub mode: Mode,
    /// Rung by trimming, when it waits for the archive.
    pub hurry: Arc<Notify>,
    pub inspector: Inspector,
    pub copied: Copied,
}

impl Job for Archivist<'_> {
    const NAME: &'static str = "archive";
    const RETRY_AFTER: Duration = EVERY;

    fn may_run(&self) -> bool {
        self.gate.owns_stream()
    }

    async fn turn(&mut self) -> anyhow::Result<Next> {
        let turn = tokio::time::timeout(TURN_DEADLINE, self.take_turn()).await;
        match turn.unwrap_or_else(|_| Err(anyhow::anyhow!("the store does not answer"))) {
            Ok(Turn::MoreToCopy) => Ok(Next::After(Duration::ZERO)),
            Ok(Turn::Done) => Ok(Next::OnBell(self.hurry.clone(), EVERY)),
            Err(error) => {
                // For the alarm. The failure may be the database's own.
                if let Ok(conn) = self.database.pooled().await {
                    archive_state::note_failure(&conn, &format!("{error:#}")).await.ok();
                }
                Err(error)
            }
        }
    }
}

impl Archivist<'_> {
    async fn take_turn(&mut self) -> anyhow::Result<Turn> {
        // A copy of the database leaves the archive alone, since it may be the original's.
        let Some(journal) = self.gate.open().await?.filter(|journal| journal.copied_at.is_none()) else {
            return Ok(Turn::Done);
        };
        let state = archive_state::find_or_begin(&*self.database.pooled().await?).await?;
        let mut stream = nats::in_time(async { self.nats.broker().await?.stream().await }).await?;
        let is_inspection_due = state.inspected_at.is_none_or(|at| Utc::now() - at >= INSPECT_EVERY);
        let has_all_webhooks = state.copied_below(&nats::identity(&stream)) == nats::end_of(&stream);
        if !is_inspection_due && has_all_webhooks && self.copied.at >= journal.entry_at {
            return Ok(Turn::Done);
        }

        // A connection of its own, since closing it is what gives the lock up.
        let conn = self.database.connect(Purpose::Command).await?;
        if !Lock::Archive.try_hold(&conn).await? {
            return Ok(Turn::Done);
        }

        let (mut state, mut index) =
            (archive_state::find_or_begin(&conn).await?, self.archive.index().await?);
        // The archive has forgotten these, as when its folder was emptied. Listing them has them reported.
        for number in state.first_segment.max(index.last_number + 1)..=state.last_segment {
            index.put(Listing::unknown(number));
        }

        let started_at = Utc::now();
        stream.info().await?;
        // The journal is copied after the webhooks are counted, so that it has the leads which they made.
        self.copy_journal(&conn, is_inspection_due).await?;
        let turn = self.copy(&conn, &mut stream, &mut index).await?;
        if turn == Turn::Done {
            state.copied_at = started_at;
        }
        if is_inspection_due {
            if let Some(horizon) = installation::swept_to(&conn).await? {
                self.purge(&mut index, horizon).await?;
            }
            let damage = self.inspector.look(&self.archive, &mut index, &state.damage).await?;
            (state.damage, state.inspected_at) =
                (damage.iter().map(ToString::to_string).collect(), Some(Utc::now()));
        }
        self.archive.save_index(&index).await?;
        archive_state::save(&conn, &summary(&index, state)).await?;
        Ok(turn)
    }

    /// A lost entry or a damaged file is made good by a snapshot, which replaces them all.
    async fn copy_journal(&mut self, conn: &Conn, is_inspection_due: bool) -> anyhow::Result<()> {
        let Some(archive) = &self.gate.journal.archive else { return Ok(()) };
        self.gate.journal.ship().await?;
        let stream = self.nats.broker().await?.journal().await?;
        archive.copy_from(conn, &stream, &mut self.copied).await?;
        if is_inspection_due {
            let files = archive.files().await?;
            let sample: Vec<_> =
                files.last().into_iter().chain(files.choose(&mut rand::rng())).copied().collect();
            if let Some(damage) = archive.damage(&sample).await?.first() {
                tracing::error!("the archive's {damage}; a new snapshot will replace it");
                journal::state::ask_for_snapshot(conn).await?;
            }
        }
        Ok(())
    }

    async fn copy(&self, conn: &Conn, stream: &mut Stream, index: &mut Index) -> anyhow::Result<Turn> {
        find_place(stream, index).await?;
        let wanted = index.position.next_seq..nats::end_of(stream);
        if wanted.is_empty() {
            return Ok(Turn::Done);
        }
        let (mut number, mut segment) = self.open_segment(index).await?;
        let (mut batches, mut written, mut has_grown) =
            (reader::read(stream, wanted.clone(), nats::unparsed), 0, false);
        while let Some(webhooks) = batches.recv().await.transpose()? {
            let mut entries: Vec<_> = webhooks.iter().map(Entry::of).collect();
            scrub_archive::entries(conn, &mut entries, &self.mode, &[]).await?;
            has_grown |= !entries.is_empty();
            segment.entries.extend(entries);
            if segment.body_bytes() >= segment::FULL_BYTES {
                let next = Segment { stream: segment.stream.clone(), entries: Vec::new() };
                index.advance_past(&segment);
                self.archive.write(index, number, std::mem::replace(&mut segment, next)).await?;
                (number, written, has_grown) = (number + 1, written + 1, false);
                if written == SEGMENTS_PER_TURN {
                    return Ok(Turn::MoreToCopy);
                }
            }
        }
        if has_grown {
            index.advance_past(&segment);
            self.archive.write(index, number, segment).await?;
        }
        index.position.next_seq = wanted.end;
        Ok(Turn::Done)
    }

    /// The last segment is rewritten as it grows, so that a quiet number does not make a file every few seconds.
    async fn open_segment(&self, index: &Index) -> anyhow::Result<(i64, Segment)> {
        let has_room = |last: &&Listing| {
            last.stream == index.position.stream
                && last.reused_from.is_none()
                && last.body_bytes < segment::FULL_BYTES
        };
        if let Some(last) = index.find(index.last_number).filter(has_room)
            && let Ok(mut segment) = self.archive.read(last).await?
        {
            // A crash between writing it and writing the index leaves it with more than the index knows.
            segment.entries.retain(|entry| entry.seq < index.position.next_seq);
            return Ok((last.number, segment));
        }
        Ok((index.last_number + 1, Segment { stream: index.position.stream.clone(), entries: Vec::new() }))
    }

    async fn purge(&self, index: &mut Index, horizon: DateTime<Utc>) -> anyhow::Result<()> {
        let broker = self.nats.broker().await?;
        for listing in index.segments.clone().into_iter().filter(|listing| listing.first_at < horizon) {
            let mut rest = None;
            if listing.last_at >= horizon {
                let Ok(mut segment) = self.archive.read(&listing).await? else { continue };
                segment.entries.retain(|entry| entry.received_at >= horizon);
                rest = Some(segment);
            }
            let kept_from = rest
                .as_ref()
                .and_then(|rest| rest.entries.first())
                .map_or(listing.sequences.end, |first| first.seq);
            if listing.reused_from.is_none() && listing.webhooks > 0 {
                broker.note_removed(&listing.stream, Vec::from_iter(Some(1..kept_from))).await?;
            }
            match rest {
                Some(rest) => self.archive.write(index, listing.number, rest).await?,
                None => self.archive.remove(index, &[listing]).await?,
            }
        }
        Ok(())
    }
}

#[derive(PartialEq)]
enum Turn {
    Done,
    MoreToCopy,
}

/// Moves the index's position back, if the stream was made anew or has gone back.
pub(super) async fn find_place(stream: &mut Stream, index: &mut Index) -> anyhow::Result<()> {
    let (identity, position) = (nats::identity(stream), index.position.clone());
    if position.stream != identity {
        index.go_on_from(&identity, 1);
        return Ok(());
    }
    let copied = Progress {
        accounted: std::iter::once(1..position.next_seq).collect(),
        landmark: position.last.map(|(sequence, received_at)| Landmark::new(sequence, received_at)),
    };
    if let Some(fork) = rewind::find(stream, &copied, true).await? {
        index.go_on_from(&identity, fork);
    }
    Ok(())
}

fn summary(index: &Index, state: ArchiveState) -> ArchiveState {
    let segments = || index.segments.iter();
    ArchiveState {
        stream: index.position.stream.clone(),
        next_seq: index.position.next_seq,
        first_segment: segments().next().map_or(index.last_number + 1, |first| first.number),
        last_segment: index.last_number,
        webhooks: segments().map(|listing| listing.webhooks as i64).sum(),
        bytes: segments().map(|listing| listing.file_bytes.cast_signed()).sum(),
        first_at: segments().find(|listing| listing.webhooks > 0).map(|listing| listing.first_at),
        last_error: None,
        ..state
    }
}
