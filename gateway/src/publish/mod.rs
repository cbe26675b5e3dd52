//! Publishes a verified body and waits for JetStream's word that it is kept.

mod entry;
mod group;
mod pace;
mod rewinds;
mod seen;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use async_nats::{Client, Subject, jetstream};
use bustia_shared::namespace::Namespace;
use bustia_shared::nats::is_connected;
use tokio::sync::SetOnce;

use self::entry::{Entry, StreamWriter};
use self::group::Grouper;
use self::rewinds::RewindDetector;
use crate::server::refusal::Refusal;
use crate::signature::VerifiedBody;

const ACK_DEADLINE: Duration = Duration::from_secs(5);
/// At the limit itself NATS can lose webhooks: 2.9.10 may drop the oldest to fit one more, and replicas
/// can disagree on what they refused. So the stream counts as full a little before that.
const FULL_PERCENT: u64 = 95;

pub struct Publisher {
    subject: Subject,
    connection: SetOnce<(Arc<StreamWriter>, Grouper)>,
    takes_batches: AtomicBool,
    is_full: AtomicBool,
    pub rewinds: RewindDetector,
}

impl Publisher {
    pub fn new(namespace: &Namespace) -> Self {
        Self {
            subject: namespace.webhooks().into(),
            connection: SetOnce::new(),
            takes_batches: false.into(),
            is_full: false.into(),
            rewinds: RewindDetector::default(),
        }
    }

    /// Called whenever the stream is seen to exist.
    pub fn open(&self, client: &Client, stream: &jetstream::stream::Info) {
        let limit = u64::try_from(stream.config.max_bytes).unwrap_or(u64::MAX);
        self.is_full.store(stream.state.bytes > limit / 100 * FULL_PERCENT, Ordering::Relaxed);
        self.takes_batches.store(stream.config.allow_atomic_publish, Ordering::Relaxed);
        if !self.connection.initialized() {
            let writer = Arc::new(StreamWriter { client: client.clone(), subject: self.subject.clone() });
            self.connection.set((writer.clone(), Grouper::start(writer))).ok();
        }
    }

    pub fn is_full(&self) -> bool {
        self.is_full.load(Ordering::Relaxed)
    }

    pub async fn publish(&self, body: VerifiedBody) -> Result<(), Refusal> {
        let outcome = tokio::time::timeout(ACK_DEADLINE, self.store(body)).await;
        outcome
            .unwrap_or_else(|_| Err("no ack from JetStream within 5 s".into()))
            .map_err(Refusal::Unavailable)
    }

    async fn store(&self, body: VerifiedBody) -> Result<(), String> {
        let (writer, grouper) = self.connection.wait().await;
        if !is_connected(&writer.client) {
            return Err("NATS is down".into());
        }
        if self.is_full() {
            return Err("the stream is full".into());
        }
        let (entry, before) = (Entry::new(body), self.rewinds.highest());
        let is_grouped = self.takes_batches.load(Ordering::Relaxed) && grouper.wants(&entry);
        let stored = if is_grouped { grouper.publish(entry).await } else { writer.publish(&entry).await };
        if let Some(sequence) = stored? {
            self.rewinds.stored(sequence, before);
        }
        Ok(())
    }
}
