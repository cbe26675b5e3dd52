//! One webhook on its way into the stream, and the two ways to put it there.

use std::time::Duration;

use async_nats::header::{
    NATS_BATCH_COMMIT, NATS_BATCH_COMMIT_FINAL, NATS_BATCH_ID, NATS_BATCH_SEQUENCE, NATS_MESSAGE_ID,
};
use async_nats::{Client, HeaderMap, Request, RequestErrorKind, Subject, jetstream};
use bustia_shared::stream::{SIGNATURE_HEADER, max_payload_problem};
use serde::Deserialize;

use crate::dedup_id::dedup_id;
use crate::signature::VerifiedBody;

/// Leaves time to publish them one by one before their requests give up.
const BATCH_DEADLINE: Duration = Duration::from_secs(2);

pub struct Entry {
    pub id: String,
    pub body: VerifiedBody,
}

/// The sequence under which it was stored, or None for a duplicate.
pub type Stored = Result<Option<u64>, String>;

pub struct StreamWriter {
    pub client: Client,
    pub subject: Subject,
}

/// JetStream's answer to a publish, or to the last message of a batch.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Ack {
    seq: u64,
    duplicate: bool,
    /// Of the messages in a batch.
    count: usize,
    error: Option<jetstream::Error>,
}

impl Entry {
    pub fn new(body: VerifiedBody) -> Self {
        Self { id: dedup_id(body.bytes()), body }
    }

    fn headers(&self) -> HeaderMap {
        let mut headers = HeaderMap::new();
        headers.insert(NATS_MESSAGE_ID, self.id.as_str());
        headers.insert(SIGNATURE_HEADER, self.body.signature_header());
        headers
    }
}

impl StreamWriter {
    pub async fn publish(&self, entry: &Entry) -> Stored {
        let ack = self.request(entry, entry.headers()).await?;
        Ok((!ack.duplicate).then_some(ack.seq))
    }

    /// As one atomic batch, in which each stays a message of its own. Returns the sequence of the first, or None
    /// unless JetStream says that it has stored them all.
    pub async fn publish_together(&self, entries: &[&Entry]) -> Option<u64> {
        let (last, others) = entries.split_last()?;
        let batch_id = self.client.new_inbox();
        let headers = |entry: &Entry, place: usize| {
            let mut headers = entry.headers();
            headers.insert(NATS_BATCH_ID, batch_id.rsplit('.').next().unwrap_or_default());
            headers.insert(NATS_BATCH_SEQUENCE, place.to_string());
            headers
        };
        let sending = async {
            for (entry, place) in others.iter().zip(1..) {
                self.client
                    .publish_with_headers(
                        self.subject.clone(),
                        headers(entry, place),
                        entry.body.bytes().clone(),
                    )
                    .await
                    .ok()?;
            }
            let mut closing = headers(last, entries.len());
            closing.insert(NATS_BATCH_COMMIT, NATS_BATCH_COMMIT_FINAL);
            self.request(last, closing).await.ok()
        };
        let ack = tokio::time::timeout(BATCH_DEADLINE, sending).await.ok()??;
        ack.seq.checked_sub(others.len() as u64).filter(|first| *first > 0 && ack.count == entries.len())
    }

    /// It has no deadline of its own, since every caller has one.
    async fn request(&self, entry: &Entry, headers: HeaderMap) -> Result<Ack, String> {
        let request = Request::new().headers(headers).payload(entry.body.bytes().clone()).timeout(None);
        let answer = self.client.send_request(self.subject.clone(), request).await.map_err(|error| {
            match error.kind() {
                RequestErrorKind::NoResponders => Some("no stream answers on its subject".into()),
                RequestErrorKind::MaxPayloadExceeded => max_payload_problem(&self.client),
                _ => None,
            }
            .unwrap_or_else(|| error.to_string())
        })?;
        match serde_json::from_slice(&answer.payload).map_err(|error| format!("not an ack: {error}"))? {
            Ack { error: Some(error), .. } => Err(error.to_string()),
            // A cluster remembers the id of a publish that it failed to store, and calls the retry a duplicate.
            Ack { seq: 0, .. } => Err("JetStream acked with sequence 0".into()),
            ack => Ok(ack),
        }
    }
}
