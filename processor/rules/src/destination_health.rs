//! Whether a destination may be called, judged by how its last attempts ended.

use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};

/// So many failures in a row are taken for the destination's fault, and not for one event's.
const FAILURES_TO_BE_DOWN: i32 = 3;
const PROBE_EVERY: TimeDelta = TimeDelta::seconds(1);
/// The same, when no event is due and one must be tried before its time.
const PROBE_EARLY_EVERY: TimeDelta = TimeDelta::seconds(3);

#[derive(Clone, Debug, Default, PartialEq, diesel::Queryable)]
pub struct DestinationHealth {
    pub failures: i32,
    pub tried_at: Option<DateTime<Utc>>,
    pub paused_until: Option<DateTime<Utc>>,
    pub is_gone: bool,
}

/// What one attempt says about the destination.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sign {
    Accepted,
    Failed,
    /// No connection was made, so the event cannot be to blame.
    Unreachable,
    AsksToWait(Duration),
    Gone,
}

#[derive(Debug, PartialEq)]
pub enum Allowance {
    All,
    Probe { may_be_early: bool },
    Nothing,
}

impl DestinationHealth {
    pub fn state(&self, now: DateTime<Utc>) -> &'static str {
        if self.is_gone {
            "gone"
        } else if self.is_paused(now) {
            "paused"
        } else if self.is_down() {
            "down"
        } else {
            "up"
        }
    }
    pub fn is_down(&self) -> bool {
        self.failures >= FAILURES_TO_BE_DOWN
    }

    pub fn is_paused(&self, now: DateTime<Utc>) -> bool {
        self.paused_until.is_some_and(|until| until > now)
    }

    pub fn allowance(&self, now: DateTime<Utc>) -> Allowance {
        let rested = self.tried_at.map_or(TimeDelta::MAX, |at| now - at);
        if self.is_gone || self.is_paused(now) || (self.is_down() && rested < PROBE_EVERY) {
            Allowance::Nothing
        } else if self.is_down() {
            Allowance::Probe { may_be_early: rested >= PROBE_EARLY_EVERY }
        } else {
            Allowance::All
        }
    }

    /// After attempts that ended together. One success among them shows that it is up.
    pub fn after(&self, signs: &[Sign], now: DateTime<Utc>) -> Self {
        let mut health = self.clone();
        for sign in signs {
            match sign {
                Sign::Accepted => {}
                Sign::Failed => health.failures = health.failures.saturating_add(1),
                Sign::Unreachable => health.failures = health.failures.max(FAILURES_TO_BE_DOWN),
                Sign::AsksToWait(wait) => health.paused_until = health.paused_until.max(Some(now + *wait)),
                Sign::Gone => health.is_gone = true,
            }
        }
        if signs.contains(&Sign::Accepted) {
            health.failures = 0;
        }
        health
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn failures_beside_a_success_are_the_events_own() {
        let (now, up) = (Utc::now(), DestinationHealth::default());
        assert!(up.after(&[Sign::Failed; 3], now).is_down());
        assert!(!up.after(&[Sign::Accepted, Sign::Failed, Sign::Failed, Sign::Failed], now).is_down());
    }

    #[test]
    fn one_that_is_down_gets_a_probe_a_second() {
        let now = Utc::now();
        let down =
            DestinationHealth { tried_at: Some(now), ..Default::default() }.after(&[Sign::Unreachable], now);
        assert_eq!(
            [0, 1, 3].map(|seconds| down.allowance(now + TimeDelta::seconds(seconds))),
            [
                Allowance::Nothing,
                Allowance::Probe { may_be_early: false },
                Allowance::Probe { may_be_early: true }
            ]
        );
    }
}
