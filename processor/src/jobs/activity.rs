//! Whether a processor has had anything to do lately. One that has not asks the database far less, since many of
//! them may share a hosted pooler.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

const IDLE_AFTER: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Activity(Arc<Mutex<Instant>>);

impl Default for Activity {
    fn default() -> Self {
        Self(Arc::new(Mutex::new(Instant::now())))
    }
}

impl Activity {
    pub fn stir(&self) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Instant::now();
    }

    pub fn is_idle(&self) -> bool {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).elapsed() >= IDLE_AFTER
    }
}
