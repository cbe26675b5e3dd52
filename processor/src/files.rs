//! Where media and the archive live: a folder, or S3-compatible storage.

use std::sync::Arc;

use bustia_shared::bad_setting;
use futures_util::TryStreamExt;
use object_store::aws::AmazonS3Builder;
use object_store::buffered::BufWriter;
use object_store::local::LocalFileSystem;
use object_store::prefix::PrefixStore;
use object_store::{GetResult, ObjectMeta, ObjectStore, ObjectStoreExt};
use std::io::ErrorKind;

/// The least that S3 takes for a part.
const PART_BYTES: usize = 5 * 1024 * 1024;

#[derive(Clone)]
pub struct Storage(Arc<dyn ObjectStore>);

impl Storage {
    /// `setting` is the variable that gave the place. A file is on disk by the time that its write returns.
    pub fn open(setting: &str, place: &str) -> anyhow::Result<Self> {
        let open = || -> anyhow::Result<Arc<dyn ObjectStore>> {
            if let Some(rest) = place.strip_prefix("s3://") {
                let (bucket, prefix) = rest.split_once('/').unwrap_or((rest, ""));
                return Ok(Arc::new(PrefixStore::new(
                    AmazonS3Builder::from_env().with_bucket_name(bucket).build()?,
                    prefix,
                )));
            }
            anyhow::ensure!(!place.contains("://"), "give a folder, or s3://bucket/prefix");
            std::fs::create_dir_all(place)?;
            Ok(Arc::new(LocalFileSystem::new_with_prefix(place)?.with_fsync(true)))
        };
        match open() {
            Ok(store) => Ok(Self(store)),
            Err(error) => bad_setting!("{setting}: {error}"),
        }
    }

    pub fn writer(&self, path: &str) -> BufWriter {
        BufWriter::with_capacity(self.0.clone(), path.into(), PART_BYTES).with_max_concurrency(1)
    }

    /// A reader sees the old file or the new, and never a part.
    pub async fn put(&self, path: &str, bytes: Vec<u8>) -> object_store::Result<()> {
        self.0.put(&path.into(), bytes.into()).await.map(drop)
    }

    /// A folder that is not there holds nothing.
    pub async fn list(&self, folder: &str) -> object_store::Result<Vec<ObjectMeta>> {
        let is_no_folder = |error: &object_store::Error| {
            let mut causes =
                std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source());
            causes.any(|cause| {
                cause
                    .downcast_ref::<std::io::Error>()
                    .is_some_and(|cause| cause.kind() == ErrorKind::NotADirectory)
            })
        };
        match self.0.list(Some(&folder.into())).try_collect().await {
            Err(error) if is_no_folder(&error) => Ok(Vec::new()),
            listed => listed,
        }
    }

    pub async fn get(&self, path: &str) -> object_store::Result<Option<GetResult>> {
        match self.0.get(&path.into()).await {
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            found => found.map(Some),
        }
    }

    /// One that is already gone is no error.
    pub async fn delete(&self, path: &str) -> object_store::Result<()> {
        match self.0.delete(&path.into()).await {
            Err(object_store::Error::NotFound { .. }) => Ok(()),
            deleted => deleted,
        }
    }
}
