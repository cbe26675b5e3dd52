//! Alarms about what the database records: losses, refused items, queues, and what Meta has said.

use bustia_whatsapp::concerns::Topic;
use chrono::{DateTime, TimeDelta, Utc};

use super::Rule;
use super::Severity::{Critical, Warning};
use crate::alarms::incidents::{Extent, IncidentKind};
use crate::elapsed::span;
use crate::health::snapshot::{DatabaseState, Snapshot};

const DETAILS_SHOWN: usize = 3;

/// The alarms that `alarms ack` clears, since nothing else may.
#[derive(clap::ValueEnum, Clone, Copy, Debug)]
#[value(rename_all = "snake_case")]
pub enum Acknowledgeable {
    DataLost,
    EventsMuted,
    AccountRestricted,
    PolicyViolation,
    TemplatePaused,
    QualityDrop,
    MediaFailing,
    ArchiveDamaged,
}

impl Acknowledgeable {
    pub fn incidents(self) -> &'static [IncidentKind] {
        match self {
            Self::DataLost => &IncidentKind::LOSSES,
            Self::EventsMuted => &[IncidentKind::Muted],
            _ => &[],
        }
    }

    pub fn topics(self) -> &'static [Topic] {
        match self {
            Self::AccountRestricted => &[Topic::Restriction, Topic::Ban],
            Self::PolicyViolation => &[Topic::Violation],
            Self::TemplatePaused => &[Topic::Template],
            Self::QualityDrop => &[Topic::Quality],
            Self::MediaFailing => &[Topic::Media],
            Self::ArchiveDamaged => &[Topic::Archive],
            Self::DataLost | Self::EventsMuted => &[],
        }
    }

    pub fn check(self, now: &Snapshot) -> Option<Option<String>> {
        let records = now.records()?;
        let incidents = self.incidents().iter().filter_map(|kind| {
            let of_kind = records.incidents.iter().filter(|incident| incident.kind == kind.name());
            Some(describe(*kind, of_kind.map(|incident| incident.extent).reduce(combine)?))
        });
        let concerns = records.concerns.iter().filter(|concern| self.topics().contains(&concern.topic));
        let mut details: Vec<_> = incidents.chain(concerns.map(|concern| concern.text.clone())).collect();
        details.dedup();
        if details.len() > DETAILS_SHOWN {
            let more = details.split_off(DETAILS_SHOWN).len();
            details.push(format!("And {more} more."));
        }
        Some((!details.is_empty()).then(|| details.join(" ")))
    }
}

pub const RULES: &[Rule] = &[
    Rule {
        name: "data_lost",
        severity: Critical,
        title: "Webhooks that got a 200 were lost",
        remedy: "Meta will not send them again. Ask whoever wrote in that period to write again, remove the cause, and run `bustia-processor alarms ack data_lost`.",
        check: |now, _| Acknowledgeable::DataLost.check(now),
    },
    Rule {
        name: "dead_letters",
        severity: Critical,
        title: "Some items could not be stored",
        remedy: "Meta sent something unusable, or a constraint refused it. See `bustia-processor dead-letters list`, then retry or discard them.",
        check: |now, _| {
            Some(counted(now.records()?.troubles.new_dead_letters, "parked in the last 24 hours"))
        },
    },
    Rule {
        name: "events_waiting",
        severity: Critical,
        title: "Events are waiting too long",
        remedy: "A destination is down or slow. Mend it, or its URL with `bustia-processor destinations add`; events are kept and retried.",
        check: |now, limits| {
            let late = now.records()?.troubles.oldest_waiting_event.as_ref().and_then(|event| {
                let waited = (now.taken_at - event.created_at)
                    .to_std()
                    .ok()
                    .filter(|waited| *waited >= limits.alarm_backlog_age)?;
                let error = event
                    .last_error
                    .as_ref()
                    .map(|error| format!(" The last attempt: {error}."))
                    .unwrap_or_default();
                Some(format!(
                    "One for {} has waited for {}.{error}",
                    event.destination,
                    span(waited.as_secs())
                ))
            });
            Some(late)
        },
    },
    Rule {
        name: "events_exhausted",
        severity: Critical,
        title: "Some events could not be delivered",
        remedy: "A destination kept failing. See `bustia-processor events list`, mend it, then run `events retry`.",
        check: |now, _| Some(counted(now.records()?.troubles.exhausted_events, "out of attempts")),
    },
    Rule {
        name: "destination_gone",
        severity: Critical,
        title: "A destination asks for no more events",
        remedy: "Its events are kept. Mend it and run `bustia-processor events retry`, or run `destinations remove`.",
        check: |now, _| {
            let gone = &now.records()?.troubles.gone_destinations;
            Some((!gone.is_empty()).then(|| format!("410 Gone from {}.", gone.join(", "))))
        },
    },
    Rule {
        name: "graph_token",
        severity: Critical,
        title: "Media is not being copied: Meta refuses the Graph token",
        remedy: "Put a system user's token with whatsapp_business_messaging in WHATSAPP_GRAPH_TOKEN (or its file) within 7 days, after which Meta deletes the files. Then run `bustia-processor media retry --all`.",
        check: |now, _| Some(now.records()?.troubles.graph_token_refusal.as_deref().map(super::sentence)),
    },
    Rule {
        name: "media_failing",
        severity: Critical,
        title: "Media is not being copied",
        remedy: "Mend what is named within 7 days, after which Meta deletes the files, and run `bustia-processor media retry --all`. To stop hearing of these files, run `bustia-processor alarms ack media_failing`.",
        check: |now, _| Acknowledgeable::MediaFailing.check(now),
    },
    Rule {
        name: "account_restricted",
        severity: Critical,
        title: "Meta has restricted or banned the account",
        remedy: "See Business Support Home at Meta, where you can ask for a review. To stop hearing of it, run `bustia-processor alarms ack account_restricted`.",
        check: |now, _| Acknowledgeable::AccountRestricted.check(now),
    },
    Rule {
        name: "events_muted",
        severity: Warning,
        title: "A catch-up sent no events",
        remedy: "Destinations heard of most of them before the restore, under lead ids that may since have changed. Bring them up to date as shown, and run `bustia-processor alarms ack events_muted`.",
        check: |now, _| {
            let records = now.records()?;
            Some(Acknowledgeable::EventsMuted.check(now)?.map(|detail| detail + &how_to_resend(records)))
        },
    },
    Rule {
        name: "policy_violation",
        severity: Warning,
        title: "Meta has warned the account",
        remedy: "More violations lead to a restriction. See Business Support Home at Meta.",
        check: |now, _| Acknowledgeable::PolicyViolation.check(now),
    },
    Rule {
        name: "template_paused",
        severity: Warning,
        title: "Meta has paused or flagged a template",
        remedy: "Sends of a paused template fail. See it in WhatsApp Manager.",
        check: |now, _| Acknowledgeable::TemplatePaused.check(now),
    },
    Rule {
        name: "quality_drop",
        severity: Warning,
        title: "Meta's quality rating has dropped",
        remedy: "Customers are blocking or reporting your messages. See the rating in WhatsApp Manager.",
        check: |now, _| Acknowledgeable::QualityDrop.check(now),
    },
];

fn counted(count: i64, what: &str) -> Option<String> {
    (count > 0).then(|| format!("{count} {what}."))
}

/// A command for each destination. The period is widened to whole seconds.
fn how_to_resend(records: &DatabaseState) -> String {
    let muted = records.incidents.iter().filter(|incident| incident.kind == IncidentKind::Muted.name());
    let extent = muted.map(|incident| incident.extent).reduce(combine).unwrap_or_default();
    let bounds =
        [("since", extent.since), ("until", extent.until.map(|until| until + TimeDelta::seconds(1)))];
    let flag =
        |(name, time): (&str, Option<DateTime<Utc>>)| Some(format!(" --{name} {}", time?.format("%FT%TZ")));
    let range: String = bounds.into_iter().filter_map(flag).collect();
    let command = |name: &String| {
        let name = shlex::try_quote(name).unwrap_or_default();
        format!(" Run `bustia-processor replay{range} --to {name}`.")
    };
    records.destinations.iter().map(command).collect()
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
