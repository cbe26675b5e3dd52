//! How often a destination that is down is tried.

use std::time::{Duration, Instant};

const EVERY: Duration = Duration::from_secs(1);
/// With no event due, one is tried before its time. It may be one that is always refused, so those tries thin out.
const FIRST_EARLY_AFTER: Duration = Duration::from_secs(3);
const LAST_EARLY_AFTER: Duration = Duration::from_secs(300);
const THINNING: f64 = 1.5;

pub struct Probes {
    last_at: Instant,
    early_after: Duration,
}

impl Default for Probes {
    /// As if one had just failed.
    fn default() -> Self {
        Self { last_at: Instant::now(), early_after: FIRST_EARLY_AFTER }
    }
}

impl Probes {
    pub fn allows(&self, is_early: bool, now: Instant) -> bool {
        now - self.last_at >= if is_early { self.early_after } else { EVERY }
    }

    pub fn made(&mut self, is_early: bool, now: Instant) {
        self.last_at = now;
        if is_early {
            self.early_after = self.early_after.mul_f64(THINNING).min(LAST_EARLY_AFTER);
        }
    }
}
