//! Decides whether recent wrong signatures still point to a wrong secret.
//!
//! A later match settles them, unless it proves nothing: with two Meta apps, the secret that kept
//! matching between the failures is not the one that is wrong.

use std::collections::VecDeque;

use bustia_shared::roll_call::SecretReport;
use chrono::{DateTime, TimeDelta, Utc};

const WINDOW: TimeDelta = TimeDelta::minutes(10);
/// Unless the secret is new, a match settles failures only once they have stopped for this long.
const QUIET: TimeDelta = TimeDelta::seconds(15);
const REMEMBERED: usize = 1000;

#[derive(Default)]
pub struct Mismatches {
    recent: VecDeque<DateTime<Utc>>,
    secrets: Vec<Tracked>,
}

#[derive(Clone)]
struct Tracked {
    report: SecretReport,
    loaded_at: DateTime<Utc>,
    matched_between_failures: bool,
}

impl Mismatches {
    pub fn track(&mut self, fingerprints: &[String], now: DateTime<Utc>) {
        let tracked = |fingerprint: &String| {
            let known = self.secrets.iter().find(|secret| secret.report.fingerprint == *fingerprint);
            known.cloned().unwrap_or_else(|| Tracked {
                report: SecretReport { fingerprint: fingerprint.clone(), last_match_at: None },
                loaded_at: now,
                matched_between_failures: false,
            })
        };
        self.secrets = fingerprints.iter().map(tracked).collect();
    }

    pub fn matched(&mut self, position: usize, now: DateTime<Utc>) {
        if let Some(secret) = self.secrets.get_mut(position) {
            secret.report.last_match_at = Some(now);
        }
    }

    pub fn mismatched(&mut self, now: DateTime<Utc>) {
        let previous = self.recent.back().copied().filter(|at| now - *at < WINDOW);
        for secret in &mut self.secrets {
            let matched_since = secret.report.last_match_at > previous;
            secret.matched_between_failures =
                previous.is_some() && (secret.matched_between_failures || matched_since);
        }
        if self.recent.len() == REMEMBERED {
            self.recent.pop_front();
        }
        self.recent.push_back(now);
    }

    pub fn unresolved(&self, now: DateTime<Utc>) -> usize {
        let Some(&last) = self.recent.back() else { return 0 };
        let settles = |secret: &Tracked| {
            let is_telling =
                secret.loaded_at > last || (!secret.matched_between_failures && now - last >= QUIET);
            is_telling && secret.report.last_match_at > Some(last)
        };
        if self.secrets.iter().any(settles) {
            0
        } else {
            self.recent.iter().filter(|at| now - **at < WINDOW).count()
        }
    }

    pub fn report(&self) -> Vec<SecretReport> {
        self.secrets.iter().map(|secret| secret.report.clone()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(second: i64) -> DateTime<Utc> {
        DateTime::from_timestamp(second, 0).unwrap()
    }

    fn failing_at(seconds: &[i64]) -> Mismatches {
        let mut record = Mismatches::default();
        record.track(&["old".into()], at(0));
        seconds.iter().for_each(|second| record.mismatched(at(*second)));
        record
    }

    #[test]
    fn failures_count_for_ten_minutes() {
        let record = failing_at(&[10, 20, 30]);
        assert_eq!([31, 615, 631].map(|now| record.unresolved(at(now))), [3, 2, 0]);
    }

    #[test]
    fn a_new_secret_that_matches_settles_them_at_once() {
        let mut record = failing_at(&[10, 20, 30]);
        record.track(&["old".into(), "new".into()], at(31));
        assert_eq!(record.unresolved(at(32)), 3);
        record.matched(1, at(33));
        assert_eq!(record.unresolved(at(33)), 0);
    }

    #[test]
    fn the_old_secret_settles_them_once_they_have_stopped() {
        let mut record = failing_at(&[10, 20, 30]);
        record.matched(0, at(31));
        assert_eq!([32, 45].map(|now| record.unresolved(at(now))), [3, 0]);
    }

    #[test]
    fn a_healthy_app_does_not_hide_a_broken_one() {
        let mut record = failing_at(&[]);
        for minute in 1..=3 {
            record.mismatched(at(60 * minute));
            record.matched(0, at(60 * minute + 1));
        }
        assert_eq!(record.unresolved(at(230)), 3);
    }
}
