//! Streams one file from Meta into storage. It appears there only whole, and with the right checksum.

use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::TryStreamExt;
use object_store::buffered::BufWriter;
use sha2::{Digest, Sha256};
use tokio::io::AsyncWriteExt;

use super::graph::Graph;
use crate::files::Storage;
use crate::store::media::{Copied, MediaRow};

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("{0}")]
    Retry(String),
    #[error("the file's URL had expired")]
    StaleUrl,
    #[error("Meta refused WHATSAPP_GRAPH_TOKEN")]
    TokenRefused,
    #[error("{0}")]
    GiveUp(String),
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        Self::Retry(crate::http::describe(error))
    }
}

impl From<object_store::Error> for Failure {
    fn from(error: object_store::Error) -> Self {
        Self::Retry(format!("the media store failed: {error}"))
    }
}

pub async fn copy(
    graph: &Graph,
    storage: &Storage,
    row: &MediaRow,
    max_bytes: u64,
) -> Result<Copied, Failure> {
    // A rebuilt database does not know what was copied, and Meta's id may have died since.
    if let Some(existing) = storage.get(&row.path).await? {
        let size = existing.meta.size;
        let hasher = existing
            .into_stream()
            .try_fold(Sha256::new(), async |hasher, chunk| Ok(hasher.chain_update(chunk)))
            .await?;
        return Ok(Copied { size, sha256: hex::encode(hasher.finalize()) });
    }
    match fetch(graph, storage, row, max_bytes).await {
        Err(Failure::StaleUrl) => fetch(graph, storage, row, max_bytes).await,
        outcome => outcome,
    }
}

async fn fetch(graph: &Graph, storage: &Storage, row: &MediaRow, max_bytes: u64) -> Result<Copied, Failure> {
    let located = graph.locate(&row.media_id).await?;
    check_size(located.size.unwrap_or(0), max_bytes)?;
    let response = graph.download(located.url).await?;
    let mut file = storage.writer(&row.path);
    match transfer(response, &mut file, located.sha256.as_ref().or(row.sha256.as_ref()), max_bytes).await {
        Ok(copied) => {
            file.shutdown()
                .await
                .map_err(|error| Failure::Retry(format!("the media store failed: {error}")))?;
            Ok(copied)
        }
        Err(failure) => {
            file.abort().await?;
            Err(failure)
        }
    }
}

async fn transfer(
    mut response: reqwest::Response,
    file: &mut BufWriter,
    expected: Option<&String>,
    max_bytes: u64,
) -> Result<Copied, Failure> {
    let (mut size, mut hasher) = (0, Sha256::new());
    while let Some(chunk) = response.chunk().await? {
        size += chunk.len() as u64;
        check_size(size, max_bytes)?;
        hasher.update(&chunk);
        file.put(chunk).await?;
    }
    let digest = hasher.finalize();
    // Meta gives it in hex in some places and in base64 in others.
    let matches = |expected: &String| {
        expected.eq_ignore_ascii_case(&hex::encode(digest)) || *expected == BASE64_STANDARD.encode(digest)
    };
    if expected.is_none_or(matches) {
        Ok(Copied { size, sha256: hex::encode(digest) })
    } else {
        Err(Failure::Retry("the checksum does not match".into()))
    }
}

fn check_size(size: u64, max_bytes: u64) -> Result<(), Failure> {
    if size > max_bytes {
        Err(Failure::GiveUp("the file is over BUSTIA_MEDIA_MAX_BYTES".into()))
    } else {
        Ok(())
    }
}
