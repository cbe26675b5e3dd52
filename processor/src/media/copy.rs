//! Streams one file from Meta into storage. It appears there only whole, and with the right checksum.

use base64::prelude::{BASE64_STANDARD, Engine};
use bustia_rules::meta_error::{BAD_PARAMETER, Cause, Scope};
use chrono::{TimeDelta, Utc};
use futures_util::TryStreamExt;
use object_store::buffered::BufWriter;
use sha2::{Digest, Sha256};
use tokio::io::AsyncWriteExt;

use super::queries::{Copied, MediaRow, TOO_LARGE};
use crate::files::Storage;
use crate::graph::media::Download;
use crate::graph::{self, Graph};

const ID_LASTS: TimeDelta = TimeDelta::days(7);
const EXPIRED: &str = "Meta's id has expired";

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("{0}")]
    Retry(String),
    #[error("the file's URL had expired")]
    StaleUrl,
    #[error("{0}")]
    UnknownId(String),
    #[error("Meta refused WHATSAPP_GRAPH_TOKEN: {1}")]
    Refused(Scope, String),
    #[error("{0}")]
    GiveUp(String),
}

impl From<graph::Failure> for Failure {
    fn from(failure: graph::Failure) -> Self {
        let reason = failure.to_string();
        match failure.effect().cause {
            _ if failure.code() == Some(BAD_PARAMETER) => Self::UnknownId(reason),
            Cause::Final => Self::UnknownId(reason),
            Cause::NeedsOperator => Self::Refused(failure.effect().scope, reason),
            _ => Self::Retry(reason),
        }
    }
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
    if let Some(copied) = already_there(storage, row).await {
        return Ok(copied);
    }
    // Twenty failed look-ups in an hour block all of them, so none is spent on an id that must be dead.
    if row.offered_at.unwrap_or(row.occurred_at) + ID_LASTS < Utc::now() {
        return Err(Failure::GiveUp(match &row.last_error {
            Some(error) if error.starts_with(EXPIRED) => error.clone(),
            Some(error) => format!("{EXPIRED}; before that: {error}"),
            None => EXPIRED.into(),
        }));
    }
    if !row.media_id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte)) {
        return Err(Failure::GiveUp("the media id is malformed".into()));
    }
    match fetch(graph, storage, row, max_bytes).await {
        Err(Failure::StaleUrl) => fetch(graph, storage, row, max_bytes).await,
        Err(Failure::UnknownId(reason)) if row.occurred_at + ID_LASTS < Utc::now() => {
            Err(Failure::GiveUp(reason))
        }
        outcome => outcome,
    }
}

/// A rebuilt database does not know what was copied, and Meta's id may have died since. Only the webhook's
/// checksum shows that what is there is the file. An error counts as no file: that is what S3 answers for a missing
/// one, to a key that may not list.
async fn already_there(storage: &Storage, row: &MediaRow) -> Option<Copied> {
    let expected = row.sha256.as_ref()?;
    let existing = storage.get(&row.path).await.ok()??;
    let size = existing.meta.size;
    let hashing =
        existing.into_stream().try_fold(Sha256::new(), async |hasher, chunk| Ok(hasher.chain_update(chunk)));
    let digest = hashing.await.ok()?.finalize();
    is_spelling_of(expected, &digest).then(|| Copied { size, sha256: hex::encode(digest) })
}

/// Meta gives a checksum in hex in some places and in base64 in others.
fn is_spelling_of(text: &str, digest: &[u8]) -> bool {
    text.eq_ignore_ascii_case(&hex::encode(digest)) || text == BASE64_STANDARD.encode(digest)
}

async fn fetch(graph: &Graph, storage: &Storage, row: &MediaRow, max_bytes: u64) -> Result<Copied, Failure> {
    let located = graph.locate(&row.media_id).await?;
    check_size(located.size.unwrap_or(0), max_bytes)?;
    let response = match graph.download(located.url).await? {
        Download::Begun(response) => response,
        Download::StaleUrl => return Err(Failure::StaleUrl),
        Download::NotOnMetasHosts => {
            return Err(Failure::GiveUp("the file's URL is not on one of Meta's hosts".into()));
        }
    };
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
    if expected.is_none_or(|expected| is_spelling_of(expected, &digest)) {
        Ok(Copied { size, sha256: hex::encode(digest) })
    } else {
        Err(Failure::Retry("the checksum does not match".into()))
    }
}

fn check_size(size: u64, max_bytes: u64) -> Result<(), Failure> {
    if size > max_bytes { Err(Failure::GiveUp(TOO_LARGE.into())) } else { Ok(()) }
}
