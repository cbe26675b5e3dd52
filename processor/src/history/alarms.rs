//! Alarms about what was lost from the log.

use chrono::{DateTime, Utc};
use diesel::QueryResult;
use serde::Serialize;

use crate::alarms::Raised::ByIncidents;
use crate::alarms::Rule;
use crate::alarms::Severity::Critical;
use crate::alarms::first_few;
use crate::alarms::incidents::{self, Extent, Incident, IncidentKind};
use crate::journal;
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
        name: "journal_damaged",
        severity: Critical,
        title: "Some decisions could not be restored",
        remedy: "Make again any erasure, opt-out, cancellation or revocation of that period. Sends from before it are held until you run `bustia-processor alarms ack journal_damaged`.",
        raised: ByIncidents(&[IncidentKind::Journal], damaged),
    },
];

#[derive(Default, Serialize)]
pub struct Status {
    /// Only those that nobody has acknowledged.
    incidents: Vec<Incident>,
}

pub async fn status(conn: &Conn) -> QueryResult<Status> {
    let (mut incidents, is_copy) =
        (incidents::standing(conn).await?, journal::state::read(conn).await?.copied_at.is_some());
    // A copy is meant to have another stream. That is a loss only once it takes over.
    incidents.retain(|incident| !is_copy || incident.kind != IncidentKind::Recreated.name());
    Ok(Status { incidents })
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

fn damaged(status: &Status) -> Option<String> {
    Some(describe(IncidentKind::Journal, status.extent_of(IncidentKind::Journal)?))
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
    let period = period(extent.since, extent.until);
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
        IncidentKind::Journal => format!("What the journal recorded {period} is missing, or cannot be read."),
    }
}

pub fn period(since: Option<DateTime<Utc>>, until: Option<DateTime<Utc>>) -> String {
    let at = |time: DateTime<Utc>| time.format("%F %T UTC");
    match (since, until) {
        (Some(since), Some(until)) => format!("between {} and {}", at(since), at(until)),
        (None, Some(until)) => format!("before {}", at(until)),
        (Some(since), None) => format!("after {}", at(since)),
        (None, None) => "at an unknown time".to_owned(),
    }
}
