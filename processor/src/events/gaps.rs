//! Processors commit webhooks out of order. An event waits for the gaps before its webhook to close, since one
//! may hold an earlier event of the same person.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use crate::ingest::tables::progress::Progress;

/// With the time between two looks, this keeps the wait under two seconds.
pub const PATIENCE: Duration = Duration::from_millis(1900);
pub const LOOK_EVERY: Duration = Duration::from_millis(25);

/// Each gap is waited for once, so a webhook that stays stuck does not delay every later event.
#[derive(Default)]
pub struct Gaps {
    /// When the committed sequences were first seen to reach each end.
    recent_ends: VecDeque<(Instant, i64)>,
    given_up_below: i64,
}

impl Gaps {
    /// The first sequence that is not committed, and is still worth waiting for.
    pub fn first_awaited(&mut self, progress: &Progress, now: Instant) -> i64 {
        let end = progress.end();
        let last_end = self.recent_ends.back().map_or(self.given_up_below, |(_, end)| *end);
        if end < last_end {
            // The stream was rewound or made anew.
            *self = Self::default();
        }
        if end != last_end {
            self.recent_ends.push_back((now, end));
        }
        while let Some((_, end)) = self.recent_ends.pop_front_if(|(seen_at, _)| now - *seen_at >= PATIENCE) {
            self.given_up_below = end;
        }
        let first_gap = progress.gaps(&(self.given_up_below.max(1)..end)).first().map(|gap| gap.start);
        first_gap.unwrap_or(end)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gap_is_awaited_once_and_a_later_one_gets_its_own_time() {
        let (mut gaps, start) = (Gaps::default(), Instant::now());
        let mut look = |seconds, accounted| {
            gaps.first_awaited(&Progress { accounted, landmark: None }, start + Duration::from_secs(seconds))
        };
        assert_eq!(look(0, vec![1..5, 6..8]), 5);
        assert_eq!(look(1, vec![1..5, 6..8, 9..12]), 5);
        assert_eq!(look(2, vec![1..5, 6..8, 9..12]), 8);
        assert_eq!(look(3, vec![1..5, 6..8, 9..14]), 14);
        assert_eq!(look(4, vec![1..2, 3..4]), 2);
    }
}
