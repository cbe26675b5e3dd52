//! Webhooks that were fetched and are not yet settled, bounded by count and by bytes.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use async_nats::jetstream::AckKind;
use async_nats::jetstream::stream::Stream;
use async_nats::{Client, Subject};
use bytes::Bytes;
use chrono::{DateTime, Utc};
use tokio::sync::Notify;

use crate::broker::{PULL_BYTES, PULL_WEBHOOKS};
use crate::ingest::Webhook;

/// With nothing to take, the consumer still gets a turn this often, for its checks.
const IDLE_TURN: Duration = Duration::from_secs(1);
/// Well inside the ack wait.
const PROGRESS_EVERY: Duration = Duration::from_secs(3);

#[derive(Default)]
pub struct Batch {
    pub webhooks: Vec<Webhook>,
    pub bytes: usize,
    /// When the stream received the oldest. None for an empty batch.
    pub oldest: Option<DateTime<Utc>>,
    replies: Vec<Subject>,
}

pub struct Inbox {
    client: Client,
    state: Mutex<State>,
    filled: Notify,
    emptied: Notify,
}

#[derive(Default)]
struct State {
    waiting: Batch,
    being_written: Vec<Subject>,
    is_closed: bool,
    batches_taken: u64,
}

impl Batch {
    /// Webhooks of a stream that has since been recreated are still written, but their sequences now
    /// name other webhooks, and must be neither recorded nor shredded.
    pub fn forget_if_older_than(&mut self, stream: &Stream) {
        if self.oldest.is_some_and(|oldest| oldest < bustia_shared::stream::created_at(stream)) {
            for webhook in &mut self.webhooks {
                webhook.stream_seq = None;
                webhook.items.iter_mut().for_each(|item| item.stream_seq = None);
            }
            self.replies.clear();
        }
    }
}

impl Inbox {
    pub fn new(client: Client) -> Self {
        Self { client, state: Mutex::default(), filled: Notify::new(), emptied: Notify::new() }
    }

    /// Waits until more may be pulled, and says how many.
    pub async fn room(&self) -> usize {
        loop {
            let (count, bytes) = {
                let state = self.state();
                (state.waiting.webhooks.len(), state.waiting.bytes)
            };
            if count < PULL_WEBHOOKS && bytes < PULL_BYTES / 2 {
                return PULL_WEBHOOKS - count;
            }
            self.emptied.notified().await;
        }
    }

    pub fn put(&self, (webhook, received_at): (Webhook, DateTime<Utc>), reply: Option<Subject>) {
        let waiting = &mut self.state().waiting;
        waiting.bytes += webhook.body.len();
        waiting.oldest = Some(waiting.oldest.map_or(received_at, |oldest| oldest.min(received_at)));
        waiting.webhooks.push(webhook);
        waiting.replies.extend(reply);
        self.filled.notify_one();
    }

    pub fn close(&self) {
        self.state().is_closed = true;
        self.filled.notify_one();
    }

    /// All that is waiting, as soon as there is any. None once closed and empty.
    pub async fn take(&self) -> Option<Batch> {
        let is_idle = |state: &State| state.waiting.oldest.is_none() && !state.is_closed;
        while is_idle(&self.state()) && tokio::time::timeout(IDLE_TURN, self.filled.notified()).await.is_ok()
        {
        }
        let mut state = self.state();
        let batch = std::mem::take(&mut state.waiting);
        state.being_written.clone_from(&batch.replies);
        state.batches_taken += 1;
        self.emptied.notify_one();
        (batch.oldest.is_some() || !state.is_closed).then_some(batch)
    }

    pub async fn settle(&self, batch: &Batch, kind: AckKind) {
        self.state().being_written.clear();
        self.send(&batch.replies, kind).await;
    }

    /// Tells NATS that a batch which is taking long is still in hand, so that it is not handed to another.
    pub async fn extend_deadlines(&self) {
        loop {
            let before = self.state().batches_taken;
            tokio::time::sleep(PROGRESS_EVERY).await;
            let replies = {
                let state = self.state();
                let is_stalled =
                    state.batches_taken == before && bustia_shared::nats::is_connected(&self.client);
                if is_stalled {
                    [state.being_written.as_slice(), &state.waiting.replies].concat()
                } else {
                    Vec::new()
                }
            };
            self.send(&replies, AckKind::Progress).await;
        }
    }

    pub async fn flush(&self) {
        tokio::time::timeout(PROGRESS_EVERY, self.client.flush()).await.ok();
    }

    /// A lost ack only means a redelivery, which changes nothing.
    async fn send(&self, replies: &[Subject], kind: AckKind) {
        let word = Bytes::from(kind);
        let sending = async {
            for reply in replies {
                self.client.publish(reply.clone(), word.clone()).await.ok();
            }
        };
        tokio::time::timeout(PROGRESS_EVERY, sending).await.ok();
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
