//! The archive's files: numbered segments, and an index of them. Whoever changes them holds
//! [`Lock::Archive`](crate::postgres::locks::Lock::Archive). `history/archivist.rs` fills it.

pub mod alarms;
pub mod archive_state;
pub mod index;
pub mod inspect;
pub mod segment;

use std::collections::BTreeMap;

use anyhow::Context;
use bustia_shared::namespace::Namespace;
use object_store::ObjectMeta;
use tokio::task::spawn_blocking;

use self::index::{Index, Listing};
use self::segment::Segment;
use crate::files::Storage;

const INDEX: &str = "index.json";

#[derive(Clone)]
pub struct Archive {
    storage: Storage,
    folder: String,
}

/// A fault of one segment, where any other error is one of the whole store.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Damage {
    #[error("{0} is missing")]
    Missing(String),
    #[error("{0} is damaged: {1}")]
    Unreadable(String, String),
}

impl Archive {
    pub fn new(storage: Storage, namespace: &Namespace) -> Self {
        Self { storage, folder: format!("{namespace}/v1") }
    }

    pub async fn index(&self) -> anyhow::Result<Index> {
        match self.storage.get(&self.path(INDEX)).await.context("cannot read the archive")? {
            Some(file) => serde_json::from_slice(&file.bytes().await?).with_context(|| {
                format!("the archive's {INDEX} is damaged; delete it, and it is made again")
            }),
            None => self.index_from_segments().await,
        }
    }

    pub async fn save_index(&self, index: &Index) -> anyhow::Result<()> {
        Ok(self.storage.put(&self.path(INDEX), serde_json::to_vec(index)?).await?)
    }

    pub async fn read(&self, listing: &Listing) -> anyhow::Result<Result<Segment, Damage>> {
        let name = listing.file_name();
        let Some(file) = self.storage.get(&self.path(&name)).await? else {
            return Ok(Err(Damage::Missing(name)));
        };
        let file = file.bytes().await?;
        let decoded = spawn_blocking(move || Segment::decode(&file)).await?;
        Ok(match decoded {
            // An older copy of the file, as from a backup that was taken while it grew.
            Ok(segment) if segment.entries.last().map_or(0, |last| last.seq + 1) < listing.sequences.end => {
                Err(Damage::Unreadable(name, "its last webhooks are not in it".into()))
            }
            decoded => decoded.map_err(|error| Damage::Unreadable(name, error.to_string())),
        })
    }

    /// Writes the segment and then the index, so that the index never promises what is not there.
    pub async fn write(&self, index: &mut Index, number: i64, segment: Segment) -> anyhow::Result<()> {
        let (file, segment) = spawn_blocking(move || (segment.encode(), segment)).await?;
        let file = file?;
        index.describe(number, &segment, file.len() as u64);
        self.storage.put(&self.path(&Listing::unknown(number).file_name()), file).await?;
        self.save_index(index).await
    }

    /// Deletes the files and then their listings, so that an interruption leaves no file behind unlisted.
    pub async fn remove(&self, index: &mut Index, listings: &[Listing]) -> anyhow::Result<()> {
        for listing in listings {
            self.storage.delete(&self.path(&listing.file_name())).await?;
            index.segments.retain(|other| other.number != listing.number);
        }
        self.save_index(index).await
    }

    /// The segments that are really there, by number.
    async fn files(&self) -> anyhow::Result<BTreeMap<i64, ObjectMeta>> {
        let numbered = |file: ObjectMeta| {
            Some((file.location.filename()?.strip_suffix(".jsonl.gz")?.parse().ok()?, file))
        };
        Ok(self.storage.list(&self.folder).await?.into_iter().filter_map(numbered).collect())
    }

    async fn index_from_segments(&self) -> anyhow::Result<Index> {
        let (files, mut index) = (self.files().await?, Index::default());
        let Some((first, last)) = files.keys().next().zip(files.keys().last()) else { return Ok(index) };
        for number in *first..=*last {
            match (self.read(&Listing::unknown(number)).await?, files.get(&number)) {
                (Ok(segment), Some(file)) => {
                    index.go_on_from(&segment.stream, segment.entries.first().map_or(1, |first| first.seq));
                    index.describe(number, &segment, file.size);
                    index.advance_past(&segment);
                }
                _ => index.put(Listing::unknown(number)),
            }
        }
        Ok(index)
    }

    fn path(&self, name: &str) -> String {
        format!("{}/{name}", self.folder)
    }
}
