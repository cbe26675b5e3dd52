//! How far ahead to claim. A claim costs two transactions, which is far more than a request to a quick destination.
//! So for such a one, each free slot is claimed with several events to post in turn.

use std::time::{Duration, Instant};

/// A claim takes as many events as its slots should get through in this time.
const CLAIM_SHOULD_LAST: Duration = Duration::from_millis(50);
/// An event that has had no slot by now is handed back, so that a request which hangs holds up nobody else's.
pub const START_WITHIN: Duration = Duration::from_millis(100);
const MOST_FOR_A_SLOT: usize = 16;
const WARY_AFTER_FAILURE: Duration = Duration::from_secs(1);
/// Each request moves the usual time by one part in this many.
const SMOOTHING: u32 = 16;

#[derive(Default)]
pub struct Pace {
    usual_time: Option<Duration>,
    failed_at: Option<Instant>,
}

impl Pace {
    pub fn accepted(&mut self, took: Duration) {
        self.usual_time =
            Some(self.usual_time.map_or(took, |usual| (usual * (SMOOTHING - 1) + took) / SMOOTHING));
    }

    pub fn failed(&mut self, now: Instant) {
        self.failed_at = Some(now);
    }

    /// The destination may then be down, or have asked to be left alone.
    pub fn has_failed_since(&self, then: Instant) -> bool {
        self.failed_at.is_some_and(|at| at >= then)
    }

    pub fn events_for_a_slot(&self, now: Instant) -> usize {
        let is_wary = self.failed_at.is_some_and(|at| now < at + WARY_AFTER_FAILURE);
        let usual = self.usual_time.filter(|_| !is_wary).unwrap_or(CLAIM_SHOULD_LAST);
        (CLAIM_SHOULD_LAST.div_duration_f64(usual) as usize).clamp(1, MOST_FOR_A_SLOT)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_quick_destination_that_is_not_failing_is_claimed_ahead_for() {
        let (mut pace, now) = (Pace::default(), Instant::now());
        assert_eq!(pace.events_for_a_slot(now), 1);
        pace.accepted(Duration::from_millis(10));
        assert_eq!(pace.events_for_a_slot(now), 5);
        pace.failed(now);
        assert_eq!([now, now + WARY_AFTER_FAILURE].map(|at| pace.events_for_a_slot(at)), [1, 5]);
        pace.accepted(Duration::from_secs(1));
        assert_eq!(pace.events_for_a_slot(now + WARY_AFTER_FAILURE), 1);
    }
}
