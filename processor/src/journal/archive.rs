//! The archive's copy of the journal. A file is some entries, one after another, and is named for the first. It has
//! a prefix of its own, since it holds destinations' secrets. Whoever changes it holds the lock on the archive.

use std::time::Duration;

use anyhow::Context;
use async_nats::jetstream::stream::Stream;
use bustia_shared::namespace::Namespace;
use chrono::{DateTime, NaiveDateTime, Utc};

use super::entry::{Entry, Header};
use super::state;
use super::stream::Reader;
use crate::files::Storage;
use crate::postgres::Conn;

pub const ARCHIVE_IS_NEEDED: &str = "the archive may hold decisions that NATS lacks, and cannot be read";

const FILE_NAME: &str = "%Y%m%dT%H%M%S%.6fZ.jsonl.gz";
/// The last file is rewritten as it grows, so that a quiet system does not make one every few seconds.
const FULL_BYTES: usize = 256 * 1024;
const DEADLINE: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub struct JournalArchive {
    storage: Storage,
    folder: String,
}

/// What one process has copied, so that it need not read the stream from its start each time.
#[derive(Clone, Copy, Default)]
pub struct Copied {
    pub at: Option<DateTime<Utc>>,
    seq: i64,
    /// The latest gap for which a snapshot was asked.
    gap_at: Option<DateTime<Utc>>,
}

impl Copied {
    /// Comes before the entries after a gap are written, since the next copy starts from them and would not see it.
    /// A copy that is retried does not ask again, because that would end the snapshot that is under way.
    async fn mend_gap(&mut self, conn: &Conn, at: DateTime<Utc>) -> anyhow::Result<()> {
        if self.gap_at < Some(at) {
            tracing::error!(
                "an entry of the journal is missing or unreadable; a new snapshot will replace it"
            );
            state::ask_for_snapshot(conn).await?;
            self.gap_at = Some(at);
        }
        Ok(())
    }
}

#[derive(Default)]
struct OpenFile {
    first_at: Option<DateTime<Utc>>,
    bytes: Vec<u8>,
    is_changed: bool,
}

/// Some entries, read up to the first fault.
struct Checked {
    bytes: Vec<u8>,
    last: Option<Header>,
    fault: Option<anyhow::Error>,
}

impl JournalArchive {
    pub fn new(storage: Storage, namespace: &Namespace) -> Self {
        Self { storage, folder: format!("{namespace}/journal/v1") }
    }

    /// The time of each file's first entry, oldest first.
    pub async fn files(&self) -> anyhow::Result<Vec<DateTime<Utc>>> {
        let listed = tokio::time::timeout(DEADLINE, self.storage.list(&self.folder))
            .await
            .context("it does not answer")??;
        let time_of = |name: &str| NaiveDateTime::parse_from_str(name, FILE_NAME).ok();
        let mut files: Vec<_> =
            listed.iter().filter_map(|file| Some(time_of(file.location.filename()?)?.and_utc())).collect();
        files.sort_unstable();
        Ok(files)
    }

    /// Empty if a snapshot has just replaced it.
    pub async fn read(&self, file: DateTime<Utc>) -> anyhow::Result<Vec<u8>> {
        match self.storage.get(&self.path(file)).await? {
            Some(found) => Ok(found.bytes().await?.into()),
            None => Ok(Vec::new()),
        }
    }

    /// The time of its last entry, as far as that can be read.
    pub async fn latest(&self) -> anyhow::Result<Option<DateTime<Utc>>> {
        let Some(file) = self.files().await?.pop() else { return Ok(None) };
        let Checked { last, .. } = Checked::of(self.read(file).await?).await?;
        Ok(Some(last.map_or(file, |last| last.at)))
    }

    /// Says what is wrong with each file that cannot be read.
    pub async fn damage(&self, files: &[DateTime<Utc>]) -> anyhow::Result<Vec<String>> {
        let mut damage = Vec::new();
        for file in files {
            let Checked { fault, .. } = Checked::of(self.read(*file).await?).await?;
            damage.extend(fault.map(|fault| format!("{} is damaged: {fault}", self.path(*file))));
        }
        Ok(damage)
    }

    /// Copies the entries that the archive lacks, and deletes the files that a snapshot has replaced.
    pub async fn copy_from(&self, conn: &Conn, stream: &Stream, copied: &mut Copied) -> anyhow::Result<()> {
        let (files, mut open, mut latest) = (self.files().await?, OpenFile::default(), None);
        if let Some(file) = files.last().copied() {
            let Checked { bytes, last, fault } = Checked::of(self.read(file).await?).await?;
            latest = Some(last.map_or(file, |last| last.at));
            if fault.is_none() {
                open = OpenFile { first_at: Some(file), bytes, is_changed: false };
            }
        }

        let mut reader = Reader::open(stream, copied.at.filter(|at| Some(*at) <= latest), copied.seq).await?;
        while let Some(stored) = reader.next().await? {
            if Some(stored.at) <= latest {
                continue;
            }
            // One that cannot be read would spoil the rest of its file.
            let Checked { bytes, last: Some(header), fault: None } = Checked::of(stored.bytes).await? else {
                copied.mend_gap(conn, stored.at).await?;
                continue;
            };
            if !stored.begins_snapshot && header.after != latest {
                copied.mend_gap(conn, stored.at).await?;
            }
            latest = Some(stored.at);
            if stored.begins_snapshot || open.bytes.len() >= FULL_BYTES {
                self.write(std::mem::take(&mut open)).await?;
            }
            open.first_at.get_or_insert(stored.at);
            open.bytes.extend(bytes);
            open.is_changed = true;
        }
        self.write(open).await?;
        (copied.at, copied.seq) = (reader.latest, reader.seq);

        // The stream is purged only up to a snapshot that has ended. If it starts with one, nothing earlier is needed.
        let first = Reader::open(stream, None, 0).await?.next().await?.filter(|first| first.begins_snapshot);
        let is_replaced = |file: &&DateTime<Utc>| first.as_ref().is_some_and(|first| **file < first.at);
        // One that ended only while this was copying is not all here yet.
        let start = stream.cached_info().state.first_sequence;
        if start > 1 && stream.get_info().await?.state.first_sequence == start {
            for file in files.iter().filter(is_replaced) {
                self.storage.delete(&self.path(*file)).await?;
            }
        }
        Ok(())
    }

    async fn write(&self, file: OpenFile) -> anyhow::Result<()> {
        if let Some(first_at) = file.first_at.filter(|_| file.is_changed) {
            self.storage.put(&self.path(first_at), file.bytes).await?;
        }
        Ok(())
    }

    fn path(&self, file: DateTime<Utc>) -> String {
        format!("{}/{}", self.folder, file.format(FILE_NAME))
    }
}

impl Checked {
    /// On another thread, since it unzips and parses every entry, and jobs share their thread with ingest.
    async fn of(bytes: Vec<u8>) -> anyhow::Result<Self> {
        let check = move || {
            let (mut rest, mut last, mut fault) = (bytes.as_slice(), None, None);
            while !rest.is_empty() && fault.is_none() {
                match Entry::decode(&mut rest) {
                    Ok(entry) => last = Some(entry.header),
                    Err(error) => fault = Some(error),
                }
            }
            Self { bytes, last, fault }
        };
        Ok(tokio::task::spawn_blocking(check).await?)
    }
}
