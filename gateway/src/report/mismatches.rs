//! Decides whether wrong signatures point to a wrong secret, or are a stranger's forgeries.
//!
//! A secret is wrong when failures go on and nothing matches; or, with several Meta apps, when one
//! secret has stopped matching while the others go on. Only a match ends that, and not one on
//! an older webhook: time does not.

use std::collections::VecDeque;

use bustia_shared::refusals::{self, Refusals};
use bustia_shared::roll_call::{SecretReport, WRONG_SECRET_THRESHOLD};
use chrono::{DateTime, TimeDelta, Utc};

use crate::server::refusal::Sender;

/// How long forgeries are counted.
const WINDOW: TimeDelta = TimeDelta::minutes(10);
/// Beside a known forger, a run of failures means nothing until matches have stopped for this long.
const QUIET: TimeDelta = TimeDelta::seconds(12);
const REMEMBERED: usize = 1000;

#[derive(Default)]
pub struct Mismatches {
    /// Failures since the last match.
    open_run: Run,
    /// Runs that a match ended, each with the time of that match.
    ended_runs: VecDeque<(DateTime<Utc>, Run)>,
    secrets: Vec<Tracked>,
    last_failure_at: DateTime<Utc>,
}

#[derive(Clone, Copy, Default)]
struct Run {
    failures: usize,
    like_meta: usize,
    latest_dated: Option<DateTime<Utc>>,
}

#[derive(Clone)]
struct Tracked {
    report: SecretReport,
    /// Failures that may be this secret's app: those that look like Meta's, since it last matched. None
    /// if it has never matched, or a newer secret has taken its place.
    missed: Option<usize>,
    is_added_later: bool,
}

impl Mismatches {
    pub fn track(&mut self, fingerprints: &[String]) {
        let tracked = |fingerprint: &String| {
            let known = self.secrets.iter().find(|secret| secret.report.fingerprint == *fingerprint);
            known.cloned().unwrap_or_else(|| Tracked {
                report: SecretReport {
                    fingerprint: fingerprint.clone(),
                    last_match_at: None,
                    latest_dated: None,
                },
                missed: None,
                is_added_later: !self.secrets.is_empty(),
            })
        };
        self.secrets = fingerprints.iter().map(tracked).collect();
    }

    pub fn matched(&mut self, position: usize, dated: DateTime<Utc>, now: DateTime<Utc>) {
        let is_new = |secret: &Tracked| secret.is_added_later && secret.report.last_match_at.is_none();
        if self.secrets.get(position).is_some_and(is_new) {
            // A rotation, which explains every failure so far.
            (self.open_run, self.ended_runs) = Default::default();
            self.secrets.iter_mut().for_each(|secret| secret.missed = None);
        }
        if !refusals::is_evidence(dated, now, self.open_run.latest_dated) {
            return;
        }
        if let Some(secret) = self.secrets.get_mut(position) {
            (secret.report.last_match_at, secret.missed) = (Some(now), Some(0));
            secret.report.latest_dated = secret.report.latest_dated.max(Some(dated));
        }
        if self.open_run.failures > 0 {
            self.ended_runs.truncate(REMEMBERED);
            self.ended_runs.push_front((now, std::mem::take(&mut self.open_run)));
        }
    }

    pub fn mismatched(&mut self, sender: Sender, dated: Option<DateTime<Utc>>, now: DateTime<Utc>) {
        self.last_failure_at = now;
        self.open_run.latest_dated = self.open_run.latest_dated.max(dated.map(|at| at.min(now)));
        self.open_run.failures += 1;
        if sender == Sender::LikeMeta {
            self.open_run.like_meta += 1;
            self.secrets
                .iter_mut()
                .filter_map(|secret| secret.missed.as_mut())
                .for_each(|missed| *missed += 1);
        }
    }

    /// How many failures point to a wrong secret.
    pub fn unresolved(&self, now: DateTime<Utc>) -> usize {
        let last_match = self.secrets.iter().filter_map(|secret| secret.report.last_match_at).max();
        let while_nothing_matches = match self.forgeries(now) {
            0 => self.open_run.failures,
            _ if last_match.is_none_or(|at| now - at >= QUIET) => self.open_run.like_meta,
            _ => 0,
        };
        // Leaves out the open run, which is judged above, and which every secret has missed.
        let has_fallen_silent = |missed: &usize| *missed > self.open_run.like_meta;
        let of_one_app =
            self.secrets.iter().filter_map(|secret| secret.missed).filter(has_fallen_silent).max();
        while_nothing_matches.max(of_one_app.unwrap_or(0))
    }

    /// None while there are too few to raise the alarm.
    pub fn refusals(&self, now: DateTime<Utc>) -> Option<Refusals> {
        Some(Refusals {
            count: Some(self.unresolved(now)).filter(|count| *count >= WRONG_SECRET_THRESHOLD)?,
            last_at: self.last_failure_at,
            latest_dated: self.open_run.latest_dated,
            fingerprints: self.secrets.iter().map(|secret| secret.report.fingerprint.clone()).collect(),
        })
    }

    /// Failures that keep coming between matches. One or two runs are only a secret that was mended.
    pub fn forgeries(&self, now: DateTime<Utc>) -> usize {
        let recent = || self.ended_runs.iter().take_while(|(at, _)| now - *at < WINDOW);
        if recent().count() < WRONG_SECRET_THRESHOLD {
            0
        } else {
            recent().map(|(_, run)| run.failures).sum()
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

    /// One request a second: a digit matches that secret, `x` looks like Meta's and fails, `?` is junk that fails.
    fn hear(record: &mut Mismatches, requests: &str) {
        for (second, request) in (0..).zip(requests.chars()) {
            match request.to_digit(10) {
                Some(position) => record.matched(position as usize, at(second), at(second)),
                None => record.mismatched(
                    if request == 'x' { Sender::LikeMeta } else { Sender::Stranger },
                    Some(at(second)),
                    at(second),
                ),
            }
        }
    }

    fn after(requests: &str) -> Mismatches {
        let mut record = Mismatches::default();
        record.track(&["first".into(), "second".into()]);
        hear(&mut record, requests);
        record
    }

    #[test]
    fn failures_stand_until_a_match_however_long_that_takes() {
        assert_eq!(after("0xxx").unresolved(at(30 * 86_400)), 3);
        assert_eq!(after("0xxx0").unresolved(at(5)), 0);
    }

    #[test]
    fn a_match_on_an_older_webhook_explains_nothing() {
        let mut record = after("0");
        (0..3).for_each(|_| record.mismatched(Sender::LikeMeta, Some(at(9000)), at(9000)));
        record.mismatched(Sender::LikeMeta, Some(at(1)), at(9000));
        record.matched(0, at(5000), at(9001));
        assert_eq!(record.unresolved(at(9002)), 4);
        // Hours later the secret is mended, and Meta retries what was refused.
        record.matched(0, at(9000), at(20_000));
        assert_eq!(record.unresolved(at(20_001)), 0);
    }

    #[test]
    fn the_second_time_is_like_the_first() {
        assert_eq!(after("xxx0xxx").unresolved(at(7)), 3);
        let mended = after("xxx0xxx0");
        assert_eq!((mended.unresolved(at(8)), mended.forgeries(at(8))), (0, 0));
    }

    #[test]
    fn forgeries_between_matches_are_no_wrong_secret_and_hide_none() {
        let forged = after("0x0x0x0xxxx");
        assert_eq!((forged.unresolved(at(11)), forged.forgeries(at(11))), (0, 3));
        assert_eq!(forged.unresolved(at(20)), 4);
        assert_eq!(after("0?0?0?0????").unresolved(at(20)), 0);
        assert_eq!(after("0x0x0x0").forgeries(at(700)), 0);
    }

    #[test]
    fn a_healthy_app_does_not_hide_a_broken_one() {
        assert_eq!(after("01x0x0x0").unresolved(at(86_400)), 3);
        assert_eq!(after("01x0x0x01").unresolved(at(9)), 0);
    }

    #[test]
    fn a_new_secret_that_matches_takes_the_place_of_the_old() {
        let mut record = after("01x0x0x0");
        record.track(&["first".into(), "second".into(), "new".into()]);
        assert_eq!(record.unresolved(at(9)), 3);
        hear(&mut record, "2x2x2x2");
        assert_eq!(record.unresolved(at(9)), 0);
    }
}
