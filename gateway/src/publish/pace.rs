//! Whether batches would help. NATS does not say whether it syncs each message, and where it does not, a batch is
//! slower than plain publishes. So now and then a few plain ones are timed.

use std::time::{Duration, Instant};

/// Less than a disk takes to sync, and more than NATS takes without.
const SLOW_MESSAGE: Duration = Duration::from_micros(80);
/// A busy machine can make one timing slow, but cannot make one quick.
const SLOW_TIMINGS_TO_BELIEVE: u32 = 4;
/// While batches are used, timing takes a hundredth of the time.
const REST_TO_TIMING: u32 = 100;
const QUICK_IS_BELIEVED_FOR: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Pace {
    slow_timings: u32,
    next_timing: Option<Instant>,
}

#[derive(Debug, PartialEq)]
pub enum Way {
    Plain,
    PlainAndTimed,
    Batched,
}

impl Pace {
    pub fn way(&self, now: Instant) -> Way {
        match self.next_timing {
            Some(due) if due > now && self.slow_timings == 0 => Way::Plain,
            Some(due) if due > now => Way::Batched,
            _ => Way::PlainAndTimed,
        }
    }

    /// `count` publishes were sent together, and the last ack came after `took`.
    pub fn timed(&mut self, count: u32, took: Duration, now: Instant) {
        let is_slow = took > SLOW_MESSAGE * count;
        self.slow_timings = if is_slow { self.slow_timings.saturating_add(1) } else { 0 };
        self.next_timing = match self.slow_timings {
            0 => Some(now + QUICK_IS_BELIEVED_FOR),
            SLOW_TIMINGS_TO_BELIEVE.. => Some(now + took * REST_TO_TIMING),
            _ => None,
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_takes_several_slow_timings_to_batch_and_one_quick_one_to_stop() {
        let (mut pace, now) = (Pace::default(), Instant::now());
        let ways = [4000, 4000, 4000, 4000, 300].map(|micros| {
            pace.timed(16, Duration::from_micros(micros), now);
            pace.way(now)
        });
        assert_eq!(
            ways,
            [Way::PlainAndTimed, Way::PlainAndTimed, Way::PlainAndTimed, Way::Batched, Way::Plain]
        );
    }
}
