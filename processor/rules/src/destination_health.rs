//! Whether a destination may be called, judged by how its last attempts ended.

use std::time::Duration;

use chrono::{DateTime, Utc};

/// So many failures in a row are taken for the destination's fault, and not for one event's.
const FAILURES_TO_BE_DOWN: i32 = 3;

#[derive(Clone, Debug, Default, PartialEq, diesel::Queryable)]
pub struct DestinationHealth {
    pub failures: i32,
    pub paused_until: Option<DateTime<Utc>>,
    pub is_gone: bool,
}

/// What one attempt says about the destination.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sign {
    Accepted,
    Failed,
    /// The event had failed before.
    FailedAgain,
    /// No connection was made, so the event cannot be to blame.
    Unreachable,
    AsksToWait(Duration),
    Gone,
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

    pub fn note(&mut self, sign: Sign, now: DateTime<Utc>) {
        match sign {
            Sign::Accepted => self.failures = 0,
            Sign::Failed => self.failures = self.failures.saturating_add(1),
            // The destination has accepted others since, so the fault is the event's.
            Sign::FailedAgain if self.failures == 0 => {}
            Sign::FailedAgain | Sign::Unreachable => self.failures = self.failures.max(FAILURES_TO_BE_DOWN),
            Sign::AsksToWait(wait) => self.paused_until = self.paused_until.max(Some(now + wait)),
            Sign::Gone => self.is_gone = true,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Sign::*;
    use super::*;

    fn state_after(signs: &[Sign]) -> &'static str {
        let (mut health, now) = (DestinationHealth::default(), Utc::now());
        signs.iter().for_each(|sign| health.note(*sign, now));
        health.state(now)
    }

    #[test]
    fn it_is_down_once_it_takes_nothing_and_up_again_at_one_success() {
        assert_eq!(state_after(&[Failed, Failed]), "up");
        for signs in [&[Failed, Failed, Failed][..], &[Failed, FailedAgain], &[Unreachable]] {
            assert_eq!(state_after(signs), "down");
            assert_eq!(state_after(&[signs, &[Accepted]].concat()), "up");
        }
    }

    #[test]
    fn events_that_are_refused_among_others_that_are_taken_do_not_make_it_down() {
        assert_eq!(
            state_after(&[Failed, Failed, Failed, Accepted, FailedAgain, FailedAgain, FailedAgain]),
            "up"
        );
    }

    #[test]
    fn a_success_ends_neither_a_pause_nor_a_410() {
        assert_eq!(state_after(&[AsksToWait(Duration::from_secs(5)), Accepted]), "paused");
        assert_eq!(state_after(&[Gone, Accepted]), "gone");
    }
}
