//! Reads history as one: the stream, and the archive for whatever the stream no longer holds.

use std::ops::Range;

use async_nats::jetstream::stream::Stream;
use bustia_rules::sequences::{self, Sequences};
use bustia_whatsapp::Webhook;
use chrono::{DateTime, Utc};
use tokio::sync::mpsc;

use crate::archive::index::{Index, Listing, Stretch};
use crate::archive::segment::Segment;
use crate::archive::{Archive, Damage};
use crate::nats::{self, PULL_BYTES, PULL_WEBHOOKS, reader};

/// Times of receipt.
pub type Times = Range<DateTime<Utc>>;
pub const ALWAYS: Times = DateTime::<Utc>::MIN_UTC..DateTime::<Utc>::MAX_UTC;

pub struct History {
    pub stream: Option<Stream>,
    archive: Option<Archive>,
    index: Index,
}

pub enum Read {
    /// With the name of the stream whose sequences they carry.
    Webhooks(String, Vec<Webhook>),
    /// What a segment held is left out, and reading goes on.
    Damage(Damage),
}

impl History {
    pub async fn open(stream: Option<Stream>, archive: Option<Archive>) -> anyhow::Result<Self> {
        let mut index = match &archive {
            Some(archive) => archive.index().await?,
            None => Index::default(),
        };
        // If NATS has gone back, the archivist may not yet have noticed.
        if let Some(mut stream) =
            stream.clone().filter(|stream| nats::identity(stream) == index.position.stream)
        {
            stream.info().await?;
            super::archivist::find_place(&mut stream, &mut index).await?;
        }
        Ok(Self { stream, archive, index })
    }

    /// The name of the present stream; or, if that is lost, of the last one that was archived.
    pub fn present(&self) -> String {
        self.stream.as_ref().map_or_else(|| self.index.position.stream.clone(), nats::identity)
    }

    /// From the first to the last of the present stream's sequences that can be read.
    pub fn sequences(&self) -> Sequences {
        let (present, copied_below) = (self.present(), self.index.position.next_seq.max(1));
        let held = (self.stream.as_ref())
            .map_or(copied_below..copied_below, |stream| nats::start_of(stream)..nats::end_of(stream));
        let first_archived = self.archived(&ALWAYS).find(|stretch| stretch.stream == present);
        first_archived.map_or(held.start, |first| first.sequences.start.min(held.start))..held.end
    }

    /// When the oldest archived webhook was received.
    pub fn first_archived_at(&self) -> Option<DateTime<Utc>> {
        self.index.segments.iter().find(|listing| listing.webhooks > 0).map(|listing| listing.first_at)
    }

    /// What the segments that reach into `times` hold, oldest first.
    pub fn archived(&self, times: &Times) -> impl Iterator<Item = Stretch> {
        let reaches = |listing: &&Listing| listing.last_at >= times.start && listing.first_at < times.end;
        self.index.segments.iter().filter(reaches).flat_map(Listing::stretches)
    }

    /// When the last archived webhook before these was received, and the first after them.
    pub fn archived_around(
        &self,
        stream: &str,
        sequences: &Sequences,
    ) -> (Option<DateTime<Utc>>, Option<DateTime<Utc>>) {
        let its =
            || self.index.segments.iter().filter(|listing| listing.stream == stream && listing.webhooks > 0);
        let before =
            its().filter(|listing| listing.sequences.end <= sequences.start).map(|listing| listing.last_at);
        let after =
            its().filter(|listing| listing.sequences.start >= sequences.end).map(|listing| listing.first_at);
        (before.max(), after.min())
    }

    /// Those from streams that were lost, or that went back.
    pub fn former(&self, times: &Times) -> Vec<Stretch> {
        let present = self.present();
        self.archived(times).filter(|stretch| stretch.stream != present).collect()
    }

    /// The present stream's first sequence that was received at or after `time`.
    pub async fn sequence_at(&self, time: DateTime<Utc>) -> anyhow::Result<Option<i64>> {
        let in_stream = match &self.stream {
            Some(stream) => reader::sequence_at(stream, time).await?,
            None => None,
        };
        let present = self.present();
        let may_hold_it = |listing: &&Listing| {
            listing.last_at >= time && listing.stretches().any(|stretch| stretch.stream == present)
        };
        let in_archive = match self.archive.as_ref().zip(self.index.segments.iter().find(may_hold_it)) {
            Some((archive, listing)) => match archive.read(listing).await? {
                Ok(Segment { entries, .. }) => {
                    entries.iter().find(|entry| entry.received_at >= time).map(|entry| entry.seq)
                }
                Err(_) => Some(listing.sequences.start),
            },
            None => None,
        };
        Ok(in_stream.into_iter().chain(in_archive).min())
    }

    /// Reads and parses the next batch while the caller works on this one. It ends after an error. `times`
    /// narrows what comes from the archive.
    pub fn read(&self, stretches: Vec<Stretch>, times: Times) -> mpsc::Receiver<anyhow::Result<Read>> {
        let (sender, reads) = mpsc::channel(1);
        let mut reading = Reading {
            history: Self {
                stream: self.stream.clone(),
                archive: self.archive.clone(),
                index: self.index.clone(),
            },
            times,
            last_segment: None,
            batch: Vec::new(),
            batch_bytes: 0,
            sender,
        };
        tokio::spawn(async move {
            for stretch in stretches {
                if let Err(error) = reading.stretch(&stretch).await {
                    reading.sender.send(Err(error)).await.ok();
                    break;
                }
            }
        });
        reads
    }
}

struct Reading {
    history: History,
    times: Times,
    /// With its number; None in its place if it is damaged. Erasures leave many small holes in a row.
    last_segment: Option<(i64, Option<Segment>)>,
    batch: Vec<Webhook>,
    batch_bytes: usize,
    sender: mpsc::Sender<anyhow::Result<Read>>,
}

impl Reading {
    /// Each sequence that the stream skips is sought in the archive. That covers what was trimmed long ago, and
    /// also what is trimmed while this reads.
    async fn stretch(&mut self, Stretch { stream: name, sequences }: &Stretch) -> anyhow::Result<()> {
        let mut next = sequences.start;
        if let Some(stream) = self.history.stream.as_ref().filter(|stream| nats::identity(stream) == *name) {
            let mut batches = reader::read(stream, sequences.clone(), nats::parse);
            while let Some(webhooks) = batches.recv().await.transpose()? {
                for webhook in webhooks {
                    let sequence = webhook.stream_seq.unwrap_or(next);
                    self.fill(name, next..sequence).await?;
                    self.push(name, webhook).await?;
                    next = sequence + 1;
                }
            }
        }
        self.fill(name, next..sequences.end).await?;
        self.flush(name).await
    }

    async fn fill(&mut self, name: &str, hole: Sequences) -> anyhow::Result<()> {
        let Some(archive) = self.history.archive.as_ref().filter(|_| !hole.is_empty()).cloned() else {
            return Ok(());
        };
        let position = &self.history.index.position;
        if position.stream == name && position.next_seq < hole.end {
            (self.history.index, self.last_segment) = (archive.index().await?, None);
        }
        let overlaps = |listing: &&Listing| !sequences::common(&listing.sequences, &hole).is_empty();
        let listings: Vec<_> = self.history.index.segments.iter().filter(overlaps).cloned().collect();
        for listing in listings {
            let Some(stretch) = listing.stretches().find(|stretch| stretch.stream == name) else { continue };
            let wanted = sequences::common(&stretch.sequences, &hole);
            let segment = self.take_segment(&archive, &listing).await?;
            let entries = segment.as_ref().map_or(&[][..], |segment| &segment.entries);
            let from_first = entries.iter().skip(entries.partition_point(|entry| entry.seq < wanted.start));
            for entry in from_first.take_while(|entry| entry.seq < wanted.end) {
                if self.times.contains(&entry.received_at) {
                    self.push(name, entry.to_webhook()?).await?;
                }
            }
            self.last_segment = Some((listing.number, segment));
        }
        Ok(())
    }

    async fn take_segment(
        &mut self,
        archive: &Archive,
        listing: &Listing,
    ) -> anyhow::Result<Option<Segment>> {
        if let Some((_, segment)) = self.last_segment.take().filter(|(number, _)| *number == listing.number) {
            return Ok(segment);
        }
        match archive.read(listing).await? {
            Ok(segment) => Ok(Some(segment)),
            Err(damage) => self.send(Read::Damage(damage)).await.map(|()| None),
        }
    }

    async fn push(&mut self, name: &str, webhook: Webhook) -> anyhow::Result<()> {
        self.batch_bytes += webhook.body.len();
        self.batch.push(webhook);
        if self.batch.len() >= PULL_WEBHOOKS || self.batch_bytes >= PULL_BYTES / 2 {
            self.flush(name).await?;
        }
        Ok(())
    }

    async fn flush(&mut self, name: &str) -> anyhow::Result<()> {
        self.batch_bytes = 0;
        match std::mem::take(&mut self.batch) {
            batch if batch.is_empty() => Ok(()),
            batch => self.send(Read::Webhooks(name.to_owned(), batch)).await,
        }
    }

    async fn send(&self, read: Read) -> anyhow::Result<()> {
        self.sender.send(Ok(read)).await.map_err(|_| anyhow::anyhow!("nobody reads on"))
    }
}
