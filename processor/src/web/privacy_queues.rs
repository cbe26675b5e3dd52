//! Exports and erasures wait here, where they hold no connection and keep no ingest waiting.

use std::sync::Arc;

use tokio::sync::{Mutex, Semaphore};

const EXPORTS_AT_ONCE: usize = 4;

pub struct PrivacyQueues {
    pub exports: Arc<Semaphore>,
    pub in_database: Mutex<()>,
    pub in_log: Mutex<()>,
}

impl Default for PrivacyQueues {
    fn default() -> Self {
        Self {
            exports: Semaphore::new(EXPORTS_AT_ONCE).into(),
            in_database: Mutex::default(),
            in_log: Mutex::default(),
        }
    }
}
