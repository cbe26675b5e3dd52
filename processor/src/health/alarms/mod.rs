//! Every alarm: when it is raised, what it says, and what to do about it.

mod beside;
mod entry;
mod storing;

use std::time::Duration;

use bustia_shared::stream::parse_age;
use serde::Serialize;

pub use self::beside::Acknowledgeable;
use super::snapshot::Snapshot;
use crate::{history, meta, sends};

pub const NATS_DOWN: &str = "nats_down";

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

#[derive(Serialize)]
pub struct Alarm {
    pub name: &'static str,
    pub severity: Severity,
    pub title: &'static str,
    pub detail: String,
    pub remedy: &'static str,
}

pub struct Rule {
    pub name: &'static str,
    pub severity: Severity,
    pub title: &'static str,
    pub remedy: &'static str,
    /// None if it cannot be judged, because what it looks at is down. Else the detail, if it is raised.
    pub check: fn(&Snapshot, &Thresholds) -> Option<Option<String>>,
}

/// In the order of a webhook's path, so that causes come before their effects.
pub fn rules() -> impl Iterator<Item = &'static Rule> {
    [
        entry::RULES,
        meta::alarms::RULES,
        storing::RULES,
        history::alarms::RULES,
        sends::alarms::RULES,
        beside::RULES,
    ]
    .into_iter()
    .flatten()
}

/// The critical ones first.
pub fn raised(snapshot: &Snapshot, thresholds: &Thresholds) -> Vec<Alarm> {
    let alarm = |&Rule { name, severity, title, remedy, check }: &Rule| {
        Some(Alarm { name, severity, title, detail: check(snapshot, thresholds)??, remedy })
    };
    let mut alarms: Vec<_> = rules().filter_map(alarm).collect();
    alarms.sort_by_key(|alarm| alarm.severity);
    alarms
}

pub fn is_well(alarms: &[Alarm]) -> bool {
    alarms.iter().all(|alarm| alarm.severity == Severity::Warning)
}

pub fn sentence(clause: &str) -> String {
    let mut letters = clause.trim_end_matches('.').chars();
    format!("{}{}.", letters.next().unwrap_or_default().to_uppercase(), letters.as_str())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_prometheus_rules_and_the_runbook_know_every_alarm() {
        let prometheus = include_str!("../../../../deploy/monitoring/alerts.yml");
        let warnings: Vec<_> =
            rules().filter(|rule| rule.severity == Severity::Warning).map(|rule| rule.name).collect();
        assert_eq!(prometheus.matches(&format!("{}\"", warnings.join("|"))).count(), 2, "{warnings:?}");
        for Rule { name, .. } in rules() {
            assert!(include_str!("../../../../docs/runbook.md").contains(&format!("`{name}`")), "{name}");
        }
    }
}
