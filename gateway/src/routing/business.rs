//! One namespace that the gateway publishes to, and what became of its webhooks. One's trouble is no other's alarm.

use std::sync::{Mutex, MutexGuard, PoisonError};

use bustia_shared::namespace::Namespace;
use bustia_shared::roll_call::GatewayReport;
use chrono::{DateTime, Utc};
use tokio_util::sync::CancellationToken;

use crate::publish::Publisher;
use crate::report::streak::Streaks;
use crate::server::refusal::Refusal;
use crate::signature::VerifiedBody;

pub struct Business {
    pub namespace: Namespace,
    pub publisher: Publisher,
    /// Cancelled when no route leads here any more.
    pub retired: CancellationToken,
    ledger: Mutex<Ledger>,
}

#[derive(Default)]
struct Ledger {
    accepted: u64,
    unavailable: u64,
    last_accepted_at: Option<DateTime<Utc>>,
    streaks: Streaks,
}

impl PartialEq for Business {
    fn eq(&self, other: &Self) -> bool {
        self.namespace == other.namespace
    }
}

impl Business {
    pub fn new(namespace: Namespace) -> Self {
        Self {
            publisher: Publisher::new(&namespace),
            namespace,
            retired: CancellationToken::new(),
            ledger: Mutex::default(),
        }
    }

    pub async fn publish(&self, body: VerifiedBody) -> Result<(), Refusal> {
        let outcome = self.publisher.publish(body).await;
        let ledger = &mut *self.ledger();
        match &outcome {
            Ok(()) => (ledger.accepted, ledger.last_accepted_at) = (ledger.accepted + 1, Some(Utc::now())),
            Err(refusal) => {
                ledger.unavailable += 1;
                ledger.streaks.refused(refusal, ledger.last_accepted_at, Utc::now());
            }
        }
        outcome
    }

    /// Requests that were not verified have no business, so those stay as the whole gateway counted them.
    pub fn own_part_of(&self, whole: GatewayReport) -> GatewayReport {
        let Ledger { accepted, unavailable, last_accepted_at, streaks } = &*self.ledger();
        GatewayReport {
            accepted: *accepted,
            unavailable: *unavailable,
            last_accepted_at: *last_accepted_at,
            refusing: streaks.standing(*last_accepted_at, Utc::now()).or(whole.refusing),
            rewind: self.publisher.rewinds.rewind(),
            ..whole
        }
    }

    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
