//! Publishes a verified body and waits for JetStream's word that it is kept.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use async_nats::jetstream::context::PublishErrorKind;
use async_nats::jetstream::{self, message::PublishMessage};
use async_nats::{Client, Subject};
use bustia_shared::namespace::Namespace;
use bustia_shared::nats::is_connected;
use bustia_shared::stream::{SIGNATURE_HEADER, max_payload_problem};
use tokio::sync::SetOnce;

use crate::dedup_id::dedup_id;
use crate::refusal::Refusal;
use crate::signature::VerifiedBody;
use crate::witness::Witness;

const ACK_DEADLINE: Duration = Duration::from_secs(5);
/// At the limit itself NATS can lose webhooks: 2.9.10 may drop the oldest to fit one more, and replicas
/// can disagree on what they refused. So the stream counts as full a little before that.
const FULL_PERCENT: u64 = 95;

pub struct Publisher {
    subject: Subject,
    connection: SetOnce<(Client, jetstream::Context)>,
    is_full: AtomicBool,
    pub witness: Witness,
}

impl Publisher {
    pub fn new(namespace: &Namespace) -> Self {
        Self {
            subject: namespace.webhooks().into(),
            connection: SetOnce::new(),
            is_full: false.into(),
            witness: Witness::default(),
        }
    }

    /// Called whenever the stream is seen to exist.
    pub fn open(&self, jetstream: &jetstream::Context, stream: &jetstream::stream::Info) {
        let limit = u64::try_from(stream.config.max_bytes).unwrap_or(u64::MAX);
        self.is_full.store(stream.state.bytes > limit / 100 * FULL_PERCENT, Ordering::Relaxed);
        self.connection.set((jetstream.client(), jetstream.clone())).ok();
    }

    pub fn is_full(&self) -> bool {
        self.is_full.load(Ordering::Relaxed)
    }

    pub async fn publish(&self, body: VerifiedBody) -> Result<(), Refusal> {
        // The deadline is round the whole: with too many acks in flight, the client waits without one.
        let outcome = tokio::time::timeout(ACK_DEADLINE, self.store(body)).await;
        outcome
            .unwrap_or_else(|_| Err("no ack from JetStream within 5 s".into()))
            .map_err(Refusal::Unavailable)
    }

    async fn store(&self, body: VerifiedBody) -> Result<(), String> {
        let (client, jetstream) = self.connection.wait().await;
        if !is_connected(client) {
            return Err("NATS is down".into());
        }
        if self.is_full() {
            return Err("the stream is full".into());
        }
        let message = PublishMessage::build()
            .message_id(dedup_id(body.bytes()))
            .header(SIGNATURE_HEADER, body.signature_header())
            .payload(body.bytes().clone());
        let before = self.witness.highest();
        match async { jetstream.send_publish(self.subject.clone(), message).await?.await }.await {
            // A cluster remembers the id of a publish that it failed to store, and calls the retry a duplicate.
            Ok(ack) if ack.sequence == 0 => Err("JetStream acked with sequence 0".into()),
            Ok(ack) => {
                if !ack.duplicate {
                    self.witness.stored(ack.sequence, before);
                }
                Ok(())
            }
            Err(error) if error.kind() == PublishErrorKind::MaxPayloadExceeded => {
                Err(max_payload_problem(client).unwrap_or_else(|| error.to_string()))
            }
            Err(error) => Err(error.to_string()),
        }
    }
}
