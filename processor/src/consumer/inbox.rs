//! Webhooks that were fetched and are not yet settled, bounded by count and by memory.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use async_nats::jetstream::AckKind;
use async_nats::{Client, Subject};
use bustia_whatsapp::Webhook;
use bytes::Bytes;
use tokio::sync::Notify;

use crate::ingest::memory;
use crate::nats::{PULL_BYTES, PULL_WEBHOOKS};

/// Well inside the ack wait.
const PROGRESS_EVERY: Duration = Duration::from_secs(3);

pub struct Inbox {
    client: Client,
    state: Mutex<State>,
    filled: Notify,
    emptied: Notify,
}

#[derive(Default)]
struct State {
    untaken: Vec<Webhook>,
    untaken_bytes: usize,
    /// By sequence, for every webhook that is not settled, taken or not.
    receipts: HashMap<i64, Receipt>,
    memory: usize,
    is_closed: bool,
}

struct Receipt {
    reply: Subject,
    memory: usize,
    fetched_at: Instant,
}

impl Inbox {
    pub fn new(client: Client) -> Self {
        Self { client, state: Mutex::default(), filled: Notify::new(), emptied: Notify::new() }
    }

    /// Waits until more may be pulled, and says how many.
    pub async fn room(&self) -> usize {
        loop {
            let room = {
                let state = self.state();
                let has_room = state.untaken_bytes < PULL_BYTES / 2 && state.memory < memory::MAX_HELD;
                if has_room { PULL_WEBHOOKS.saturating_sub(state.untaken.len()) } else { 0 }
            };
            if room > 0 {
                return room;
            }
            self.emptied.notified().await;
        }
    }

    pub fn put(&self, webhook: Webhook, reply: Option<Subject>) {
        let (mut state, memory) = (self.state(), memory::of(&webhook));
        if let Some((sequence, reply)) = webhook.stream_seq.zip(reply) {
            if state
                .receipts
                .insert(sequence, Receipt { reply, memory, fetched_at: Instant::now() })
                .is_some()
            {
                // A redelivery of one that is still in hand.
                return;
            }
            state.memory += memory;
        }
        state.untaken_bytes += webhook.body.len();
        state.untaken.push(webhook);
        self.filled.notify_one();
    }

    pub fn close(&self) {
        self.state().is_closed = true;
        self.filled.notify_one();
    }

    /// All that has come, as soon as there is any or `deadline` passes. None once closed and empty.
    pub async fn take(&self, deadline: Instant) -> Option<Vec<Webhook>> {
        let is_idle =
            |state: &State| state.untaken.is_empty() && !state.is_closed && Instant::now() < deadline;
        while is_idle(&self.state()) {
            tokio::time::timeout_at(deadline.into(), self.filled.notified()).await.ok();
        }
        let mut state = self.state();
        let webhooks = std::mem::take(&mut state.untaken);
        state.untaken_bytes = 0;
        self.emptied.notify_one();
        (!webhooks.is_empty() || !state.is_closed).then_some(webhooks)
    }

    pub async fn settle(&self, sequences: impl IntoIterator<Item = i64>, kind: AckKind) {
        let receipts: Vec<_> = {
            let mut state = self.state();
            let receipts: Vec<_> =
                sequences.into_iter().filter_map(|sequence| state.receipts.remove(&sequence)).collect();
            state.memory -= receipts.iter().map(|receipt| receipt.memory).sum::<usize>();
            receipts
        };
        self.emptied.notify_one();
        self.send(receipts.into_iter().map(|receipt| receipt.reply), kind).await;
    }

    /// Hands everything back to NATS, for a processor that can work.
    pub async fn release_all(&self) {
        let mut sequences: Vec<_> = self.state().receipts.keys().copied().collect();
        sequences.sort_unstable();
        self.settle(sequences, AckKind::Nak(None)).await;
        if bustia_shared::nats::is_connected(&self.client) {
            tokio::time::timeout(PROGRESS_EVERY, self.client.flush()).await.ok();
        }
    }

    /// Tells NATS that webhooks which are taking long are still in hand, so that no other processor gets them.
    pub async fn extend_deadlines(&self) -> ! {
        loop {
            tokio::time::sleep(PROGRESS_EVERY).await;
            let is_old = |receipt: &&Receipt| receipt.fetched_at.elapsed() >= PROGRESS_EVERY;
            let replies: Vec<_> =
                self.state().receipts.values().filter(is_old).map(|old| old.reply.clone()).collect();
            self.send(replies, AckKind::Progress).await;
        }
    }

    /// A lost ack only means a redelivery, which changes nothing. One sent while NATS is down would wait
    /// for it, and could then land on a restored stream.
    async fn send(&self, replies: impl IntoIterator<Item = Subject>, kind: AckKind) {
        if !bustia_shared::nats::is_connected(&self.client) {
            return;
        }
        let word = Bytes::from(kind);
        let sending = async {
            for reply in replies {
                self.client.publish(reply, word.clone()).await.ok();
            }
        };
        tokio::time::timeout(PROGRESS_EVERY, sending).await.ok();
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
