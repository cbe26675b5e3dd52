//! What an alarm is. Each feature has an `alarms.rs` with its own rules, and `health/table.rs` lists them all.

pub mod acknowledgements;
pub mod incidents;

use std::time::Duration;

use bustia_shared::stream::parse_age;
use bustia_whatsapp::concerns::Topic;
use chrono::{DateTime, Utc};
use serde::Serialize;

use self::incidents::IncidentKind;

const DETAILS_SHOWN: usize = 3;

/// One alarm, which is judged from a state `S` that its feature reads.
pub struct Rule<S> {
    pub name: &'static str,
    pub severity: Severity,
    pub title: &'static str,
    pub remedy: &'static str,
    pub raised: Raised<S>,
}

/// What raises an alarm, and so what clears it. A function gives the alarm's detail, if it is raised.
pub enum Raised<S> {
    /// It clears by itself, once the cause is gone.
    While(fn(&S, &Now) -> Option<String>),
    /// By anything in force on these topics, until that ends or an operator acknowledges it.
    ByConcerns(&'static [Topic]),
    /// By something that happened, and so until an operator acknowledges it.
    ByIncidents(&'static [IncidentKind], fn(&S) -> Option<String>),
}

/// When the state was read, and how patient the operator is.
pub struct Now<'a> {
    pub time: DateTime<Utc>,
    pub thresholds: &'a Thresholds,
}

impl Now<'_> {
    /// Zero for a time in the future, which another machine's clock can give.
    pub fn since(&self, time: DateTime<Utc>) -> Duration {
        (self.time - time).to_std().unwrap_or_default()
    }

    /// Whether something has waited too long, if it has waited since `time`.
    pub fn is_overdue(&self, time: DateTime<Utc>) -> bool {
        self.since(time) >= self.thresholds.alarm_backlog_age
    }
}

#[derive(clap::Args, Clone, Debug)]
#[command(next_help_heading = "Settings")]
pub struct Thresholds {
    /// Raise an alarm when a webhook or an event has waited this long
    #[arg(long, env = "BUSTIA_ALARM_BACKLOG_AGE", default_value = "60s", value_parser = parse_age)]
    pub alarm_backlog_age: Duration,
    /// Raise an alarm when no webhook has come for this long; off when unset
    #[arg(long, env = "BUSTIA_ALARM_SILENCE", value_parser = parse_age)]
    pub alarm_silence: Option<Duration>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    /// Fails `status`, and stops the heartbeat.
    Critical,
    /// Only shown and posted.
    Warning,
}

pub fn sentence(clause: &str) -> String {
    let mut letters = clause.trim_end_matches('.').chars();
    format!("{}{}.", letters.next().unwrap_or_default().to_uppercase(), letters.as_str())
}

/// A few sentences as one detail. None if there are none.
pub fn first_few(mut details: Vec<String>) -> Option<String> {
    details.dedup();
    if details.len() > DETAILS_SHOWN {
        let more = details.split_off(DETAILS_SHOWN).len();
        details.push(format!("And {more} more."));
    }
    (!details.is_empty()).then(|| details.join(" "))
}
