//! Alarms about webhooks that were lost, or stored again without their events.

use chrono::{DateTime, TimeDelta, Utc};
use diesel::QueryResult;
use serde::Serialize;

use crate::alarms::Raised::ByIncidents;
use crate::alarms::Rule;
use crate::alarms::Severity::{Critical, Warning};
use crate::alarms::first_few;
use crate::alarms::incidents::{self, Extent, Incident, IncidentKind};
use crate::events::destinations;
use crate::postgres::Conn;

pub const RULES: &[Rule<Status>] = &[
    Rule {
        name: "data_lost",
        severity: Critical,
        title: "Webhooks that got a 200 were lost",
        remedy: "Meta will not send them again. Ask whoever wrote in that period to write again, remove the cause, and run `bustia-processor alarms ack data_lost`.",
        raised: ByIncidents(&IncidentKind::LOSSES, lost),
    },
    Rule {
        name: "events_muted",
        severity: Warning,
        title: "A catch-up sent no events",
        remedy: "Destinations heard of most of them before the restore, under lead ids that may since have changed. Bring them up to date as shown, and run `bustia-processor alarms ack events_muted`.",
        raised: ByIncidents(&[IncidentKind::Muted], muted),
    },
];

#[derive(Default, Serialize)]
pub struct Status {
    /// Only those that nobody has acknowledged.
    incidents: Vec<Incident>,
    /// Their names.
    destinations: Vec<String>,
}

pub async fn status(conn: &Conn) -> QueryResult<Status> {
    Ok(Status {
        incidents: incidents::standing(conn).await?,
        destinations: destinations::all(conn).await?.into_iter().map(|one| one.name).collect(),
    })
}

impl Status {
    fn extent_of(&self, kind: IncidentKind) -> Option<Extent> {
        let of_kind = self.incidents.iter().filter(|incident| incident.kind == kind.name());
        of_kind.map(|incident| incident.extent).reduce(combine)
    }
}

fn lost(status: &Status) -> Option<String> {
    let detail = |kind| Some(describe(kind, status.extent_of(kind)?));
    first_few(IncidentKind::LOSSES.into_iter().filter_map(detail).collect())
}

fn muted(status: &Status) -> Option<String> {
    let extent = status.extent_of(IncidentKind::Muted)?;
    Some(describe(IncidentKind::Muted, extent) + &how_to_resend(extent, &status.destinations))
}

/// A command for each destination. The period is widened to whole seconds.
fn how_to_resend(extent: Extent, destinations: &[String]) -> String {
    let bounds =
        [("since", extent.since), ("until", extent.until.map(|until| until + TimeDelta::seconds(1)))];
    let flag =
        |(name, time): (&str, Option<DateTime<Utc>>)| Some(format!(" --{name} {}", time?.format("%FT%TZ")));
    let range: String = bounds.into_iter().filter_map(flag).collect();
    let command = |name: &String| {
        let name = shlex::try_quote(name).unwrap_or_default();
        format!(" Run `bustia-processor replay{range} --to {name}`.")
    };
    destinations.iter().map(command).collect()
}

/// What is unknown of either is unknown of both.
fn combine(a: Extent, b: Extent) -> Extent {
    Extent {
        webhooks: a.webhooks.zip(b.webhooks).map(|(a, b)| a + b),
        since: a.since.min(b.since),
        until: a.until.zip(b.until).map(|(a, b)| a.max(b)),
    }
}

fn describe(kind: IncidentKind, extent: Extent) -> String {
    let at = |time: DateTime<Utc>| time.format("%F %T UTC");
    let period = match (extent.since, extent.until) {
        (Some(since), Some(until)) => format!("between {} and {}", at(since), at(until)),
        (None, Some(until)) => format!("before {}", at(until)),
        (Some(since), None) => format!("after {}", at(since)),
        (None, None) => "at an unknown time".to_owned(),
    };
    let count = extent.webhooks.unwrap_or_default();
    match kind {
        IncidentKind::Removed => format!(
            "{count} received {period} are in neither the database nor the stream: they were purged, expired or deleted before they were processed, or trimmed before a restore."
        ),
        IncidentKind::Rewound => {
            let at_most = extent.webhooks.map_or("Any".to_owned(), |count| format!("Up to {count}"));
            format!(
                "The stream went back, as after a restore of NATS. {at_most} that it received {period}, and were not yet processed, are gone."
            )
        }
        IncidentKind::Recreated => format!(
            "The stream was recreated. Any that the old one received {period}, and were not yet processed, are gone."
        ),
        IncidentKind::Muted => {
            format!("{count} webhooks received {period} were stored again after a restore.")
        }
    }
}
