//! Decides whether the gateway is turning Meta's webhooks away, from what became of them.

use bustia_shared::roll_call::Refusing;
use chrono::{DateTime, TimeDelta, Utc};

use crate::server::refusal::{Refusal, Sender};

/// Anyone can send a body that looks like Meta's, so one or two of those prove nothing.
const UNVERIFIED_THRESHOLD: usize = 3;
/// Signed webhooks that are refused with gaps shorter than this are one streak...
const GAP: TimeDelta = TimeDelta::seconds(15);
/// ...which, once it has lasted this long, stands even though others are accepted in between.
const LASTING: TimeDelta = TimeDelta::seconds(10);

#[derive(Default)]
pub struct Streaks {
    signed: Option<Streak>,
    unverified: Option<Streak>,
}

struct Streak {
    since: DateTime<Utc>,
    report: Refusing,
}

impl Streaks {
    pub fn refused(&mut self, refusal: &Refusal, last_accepted: Option<DateTime<Utc>>, now: DateTime<Utc>) {
        let (streak, cause) = match refusal {
            Refusal::Unavailable(cause) => {
                self.signed
                    .take_if(|streak| streak.has_ended(last_accepted) && now - streak.report.last_at > GAP);
                (&mut self.signed, format!("answered 503: {cause}"))
            }
            Refusal::Unsigned(Sender::LikeMeta) | Refusal::Incomplete(Sender::LikeMeta) => {
                self.unverified.take_if(|streak| streak.has_ended(last_accepted));
                (&mut self.unverified, format!("{refusal}, so look at the proxy in front of it"))
            }
            _ => return,
        };
        let (since, count) = streak.as_ref().map_or((now, 0), |streak| (streak.since, streak.report.count));
        *streak = Some(Streak { since, report: Refusing { count: count + 1, last_at: now, cause } });
    }

    pub fn standing(&self, last_accepted: Option<DateTime<Utc>>, now: DateTime<Utc>) -> Option<Refusing> {
        let signed = self.signed.as_ref().filter(|streak| {
            let keeps_recurring =
                streak.report.last_at - streak.since >= LASTING && now - streak.report.last_at < GAP;
            keeps_recurring || !streak.has_ended(last_accepted)
        });
        let unverified = (self.unverified.as_ref())
            .filter(|streak| streak.report.count >= UNVERIFIED_THRESHOLD && !streak.has_ended(last_accepted));
        signed.or(unverified).map(|streak| streak.report.clone())
    }
}

impl Streak {
    fn has_ended(&self, last_accepted: Option<DateTime<Utc>>) -> bool {
        last_accepted > Some(self.report.last_at)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(second: i64) -> DateTime<Utc> {
        DateTime::from_timestamp(second, 0).unwrap()
    }

    fn refusing(refusal: &Refusal, seconds: &[i64]) -> Streaks {
        let mut streaks = Streaks::default();
        seconds.iter().for_each(|second| streaks.refused(refusal, None, at(*second)));
        streaks
    }

    #[test]
    fn a_503_stands_until_a_webhook_is_accepted_unless_more_keep_coming() {
        let full = Refusal::Unavailable("no space left".into());
        assert!(refusing(&full, &[1]).standing(None, at(9000)).unwrap().cause.contains("no space left"));
        assert!(refusing(&full, &[1, 2]).standing(Some(at(3)), at(3)).is_none());
        let recurring = refusing(&full, &[1, 7, 13]);
        assert_eq!([14, 30].map(|now| recurring.standing(Some(at(14)), at(now)).is_some()), [true, false]);
    }

    #[test]
    fn unsigned_requests_count_only_if_they_look_like_metas() {
        let stands =
            |sender| refusing(&Refusal::Unsigned(sender), &[1, 2, 3]).standing(None, at(4)).is_some();
        assert_eq!([Sender::LikeMeta, Sender::Stranger].map(stands), [true, false]);
    }
}
