//! Notices that the stream has lost webhooks which it acked. If no processor had stored them, the
//! gateway is the only one that knows that they came.

use std::sync::{Mutex, MutexGuard, PoisonError};

use bustia_shared::roll_call::Rewind;
use chrono::{DateTime, Utc};

/// A cluster's new leader can report an earlier end for a moment.
const LOOKS_TO_BELIEVE: u32 = 3;

#[derive(Default)]
pub struct RewindDetector(Mutex<State>);

#[derive(Default)]
struct State {
    highest: Acked,
    looks_behind: u32,
    rewind: Option<Rewind>,
}

#[derive(Clone, Copy, Default)]
pub struct Acked {
    sequence: u64,
    at: DateTime<Utc>,
}

impl RewindDetector {
    /// Read it before asking NATS anything, since answers to concurrent requests come in any order.
    pub fn highest(&self) -> Acked {
        self.state().highest
    }

    pub fn stored(&self, sequence: u64, before: Acked) {
        let mut state = self.state();
        if sequence <= before.sequence {
            state.went_back(before, sequence - 1);
        }
        if sequence > state.highest.sequence {
            state.highest = Acked { sequence, at: Utc::now() };
        }
    }

    pub fn saw_end(&self, last_sequence: u64, before: Acked) {
        let mut state = self.state();
        state.looks_behind = if last_sequence < before.sequence { state.looks_behind + 1 } else { 0 };
        if state.looks_behind >= LOOKS_TO_BELIEVE {
            state.went_back(before, last_sequence);
        }
    }

    pub fn rewind(&self) -> Option<Rewind> {
        self.state().rewind.clone()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn went_back(&mut self, from: Acked, to: u64) {
        // Every request that was in flight sees the same rewind.
        if self.rewind.as_ref().is_none_or(|known| known.noticed_at < from.at) {
            self.rewind =
                Some(Rewind { webhooks: from.sequence - to, accepted_at: from.at, noticed_at: Utc::now() });
            self.highest = Acked::default();
            tracing::error!(
                from = from.sequence,
                to,
                "the stream went back: it lacks webhooks that got a 200"
            );
        }
    }
}
