//! One webhook on its way into the stream, and the two ways to put it there.

use std::time::Duration;

use async_nats::header::{
    NATS_BATCH_COMMIT, NATS_BATCH_COMMIT_FINAL, NATS_BATCH_ID, NATS_BATCH_SEQUENCE, NATS_MESSAGE_ID,
};
use async_nats::jetstream::context::PublishErrorKind;
use async_nats::{Client, HeaderMap, Subject, jetstream};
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
    pub jetstream: jetstream::Context,
    pub subject: Subject,
}

#[derive(Deserialize)]
struct BatchAck {
    /// Of the last message.
    seq: u64,
    count: usize,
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
        let sending = self.jetstream.publish_with_headers(
            self.subject.clone(),
            entry.headers(),
            entry.body.bytes().clone(),
        );
        match async { sending.await?.await }.await {
            // A cluster remembers the id of a publish that it failed to store, and calls the retry a duplicate.
            Ok(ack) if ack.sequence == 0 => Err("JetStream acked with sequence 0".into()),
            Ok(ack) => Ok((!ack.duplicate).then_some(ack.sequence)),
            Err(error) if error.kind() == PublishErrorKind::MaxPayloadExceeded => {
                Err(max_payload_problem(&self.client).unwrap_or_else(|| error.to_string()))
            }
            Err(error) => Err(error.to_string()),
        }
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
            self.client
                .request_with_headers(self.subject.clone(), closing, last.body.bytes().clone())
                .await
                .ok()
        };
        let answer = tokio::time::timeout(BATCH_DEADLINE, sending).await.ok()??;
        let ack: BatchAck = serde_json::from_slice(&answer.payload).ok()?;
        ack.seq.checked_sub(others.len() as u64).filter(|first| *first > 0 && ack.count == entries.len())
    }
}
