//! The one table of alarms. `status`, the console, the metric's labels and `alarms ack` are made from it, and a test
//! holds the runbook and the Prometheus rules to it.

use std::sync::LazyLock;

use bustia_whatsapp::concerns::Topic;
use serde::Serialize;

use super::snapshot::{NatsState, Snapshot};
use super::{receiving, storing};
use crate::alarms::incidents::IncidentKind;
use crate::alarms::{Now, Raised, Rule, Severity, Thresholds, first_few};
use crate::journal;
use crate::{archive, dead_letters, events, history, media, meta, sends};

/// In the order of a webhook's path, so that causes come before their effects. Beside each alarm is the part of a
/// snapshot that it is judged from. While that part cannot be read, the alarm is neither raised nor cleared.
pub static ALARMS: LazyLock<Vec<Row>> = LazyLock::new(|| {
    let table = [
        rows(&[receiving::WRONG_SECRET], |all| all.nats.up()),
        rows(&[receiving::NATS_DOWN], |all| Some(all)),
        rows(&[receiving::NO_GATEWAY, receiving::GATEWAY_REFUSING], |all| all.nats.up()),
        rows(&[receiving::SILENCE], nats_with_its_stream),
        rows(&[receiving::FORGED_SIGNATURES], |all| all.nats.up()),
        rows(meta::alarms::SETUP, |all| Some(&all.records()?.meta_check)),
        rows(&[storing::DATABASE_DOWN], |all| Some(all)),
        rows(&[storing::NO_PROCESSOR], |all| all.nats.up()),
        rows(&[storing::SECOND_DATABASE], |all| all.nats.up().and(Some(all))),
        rows(&[storing::SETUP], enough_to_judge_the_setup),
        rows(&[storing::PROCESSOR_FAILING], |all| all.nats.up()),
        rows(&[storing::BACKLOG], nats_with_its_stream),
        rows(&[storing::STREAM_LIMITS], Snapshot::stream),
        rows(journal::alarms::RULES, |all| Some(&all.records()?.journal)),
        rows(archive::alarms::RULES, |all| Some(&all.records()?.archive)),
        rows(sends::alarms::RULES, |all| all.records()?.sending.as_ref()),
        rows(history::alarms::RULES, |all| Some(&all.records()?.history)),
        rows(dead_letters::alarms::RULES, |all| Some(&all.records()?.parked)),
        rows(events::alarms::RULES, |all| Some(&all.records()?.events)),
        rows(media::alarms::RULES, |all| Some(&all.records()?.media)),
        rows(meta::alarms::ACCOUNT, |all| all.records().and(Some(&()))),
    ];
    table.into_iter().flatten().collect()
});

fn nats_with_its_stream(all: &Snapshot) -> Option<&NatsState> {
    all.stream().and(all.nats.up())
}

/// One server can show a problem, but it takes both to show that there is none.
fn enough_to_judge_the_setup(all: &Snapshot) -> Option<&Snapshot> {
    let has_both = all.nats.up().is_some() && all.records().is_some();
    (has_both || !all.setup_problems().is_empty()).then_some(all)
}

pub enum Judgement {
    /// What the alarm looks at is down.
    Unknown,
    Clear,
    /// With its detail.
    Raised(String),
}

type Judge = dyn Fn(&Snapshot, &Now) -> Judgement + Send + Sync;

pub struct Row {
    pub name: &'static str,
    pub severity: Severity,
    pub title: &'static str,
    pub remedy: &'static str,
    /// These two are what `alarms ack` acknowledges.
    pub topics: &'static [Topic],
    pub incidents: &'static [IncidentKind],
    judge: Box<Judge>,
}

impl Row {
    pub fn judge(&self, snapshot: &Snapshot, thresholds: &Thresholds) -> Judgement {
        (self.judge)(snapshot, &Now { time: snapshot.taken_at, thresholds })
    }

    pub fn can_be_acknowledged(&self) -> bool {
        !self.topics.is_empty() || !self.incidents.is_empty()
    }
}

fn rows<S>(rules: &'static [Rule<S>], state_in: fn(&Snapshot) -> Option<&S>) -> Vec<Row> {
    let row = |rule: &'static Rule<S>| Row {
        name: rule.name,
        severity: rule.severity,
        title: rule.title,
        remedy: rule.remedy,
        topics: if let Raised::ByConcerns(topics) = rule.raised { topics } else { &[] },
        incidents: if let Raised::ByIncidents(kinds, _) = rule.raised { kinds } else { &[] },
        judge: Box::new(move |snapshot, now| {
            let Some(state) = state_in(snapshot) else { return Judgement::Unknown };
            let detail = match rule.raised {
                Raised::While(detail) => detail(state, now),
                Raised::ByIncidents(_, detail) => detail(state),
                Raised::ByConcerns(topics) => concerns_about(topics, snapshot),
            };
            detail.map_or(Judgement::Clear, Judgement::Raised)
        }),
    };
    rules.iter().map(row).collect()
}

fn concerns_about(topics: &[Topic], snapshot: &Snapshot) -> Option<String> {
    let concerns = snapshot.records()?.concerns.iter().filter(|concern| topics.contains(&concern.topic));
    first_few(concerns.map(|concern| concern.text.clone()).collect())
}

/// One that is raised.
#[derive(Serialize)]
pub struct Alarm {
    pub name: &'static str,
    pub severity: Severity,
    pub title: &'static str,
    pub detail: String,
    pub remedy: &'static str,
}

/// The critical ones first.
pub fn raised(snapshot: &Snapshot, thresholds: &Thresholds) -> Vec<Alarm> {
    let alarm = |row: &Row| match row.judge(snapshot, thresholds) {
        Judgement::Raised(detail) => Some(Alarm {
            name: row.name,
            severity: row.severity,
            title: row.title,
            detail,
            remedy: row.remedy,
        }),
        Judgement::Clear | Judgement::Unknown => None,
    };
    let mut alarms: Vec<_> = ALARMS.iter().filter_map(alarm).collect();
    alarms.sort_by_key(|alarm| alarm.severity);
    alarms
}

pub fn is_well(alarms: &[Alarm]) -> bool {
    alarms.iter().all(|alarm| alarm.severity == Severity::Warning)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    fn of_severity(severity: Severity) -> impl Iterator<Item = &'static Row> {
        ALARMS.iter().filter(move |row| row.severity == severity)
    }

    #[test]
    fn the_runbook_lists_each_alarm_under_its_severity_and_ticks_those_that_can_be_acknowledged() {
        let runbook = include_str!("../../../docs/runbook.md");
        for (heading, severity) in [("| Critical |", Severity::Critical), ("| Warning |", Severity::Warning)]
        {
            let table = runbook.split_once(heading).unwrap().1.lines().skip(2);
            let cells = table.map_while(|line| line.split('|').nth(1));
            let listed: BTreeSet<_> =
                cells.flat_map(|cell| cell.split(',')).map(|name| name.trim().to_owned()).collect();
            let as_listed =
                |row: &Row| format!("`{}`{}", row.name, if row.can_be_acknowledged() { " ✓" } else { "" });
            assert_eq!(listed, of_severity(severity).map(as_listed).collect());
        }
    }

    #[test]
    fn the_prometheus_rules_page_for_just_the_critical_alarms() {
        let rules = include_str!("../../../deploy/monitoring/alerts.yml");
        let named_after = |matcher| -> BTreeSet<_> {
            rules.split_once(matcher).unwrap().1.split('"').next().unwrap().split('|').collect()
        };
        let mut warnings: BTreeSet<_> = of_severity(Severity::Warning).map(|row| row.name).collect();
        assert_eq!(named_after("alarm=~\""), warnings);
        // It has a rule of its own, from the gateway's metric.
        warnings.insert(receiving::WRONG_SECRET.name);
        assert_eq!(named_after("alarm!~\""), warnings);
    }
}
