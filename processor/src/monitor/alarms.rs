//! Every alarm: when it is raised, what it says, and what to do about it.

use std::time::Duration;

use bustia_shared::roll_call::{WRONG_SECRET_REMEDY, WRONG_SECRET_THRESHOLD};
use bustia_shared::stream::parse_age;
use serde::Serialize;

use super::elapsed::span;
use super::snapshot::Snapshot;

/// Trimming keeps a healthy stream below this.
const STREAM_FULL_PERCENT: u64 = 90;
const BACKLOG_EXPIRING_PERCENT: u64 = 75;

#[derive(clap::Args, Clone, Debug)]
#[command(next_help_heading = "Settings")]
pub struct Thresholds {
    /// Raise an alarm when a webhook has waited this long
    #[arg(long, env = "BUSTIA_ALARM_BACKLOG_AGE", default_value = "60s", value_parser = parse_age)]
    alarm_backlog_age: Duration,
    /// Raise an alarm when no webhook has come for this long; off when unset
    #[arg(long, env = "BUSTIA_ALARM_SILENCE", value_parser = parse_age)]
    alarm_silence: Option<Duration>,
}

#[derive(Serialize)]
pub struct Alarm {
    pub name: &'static str,
    pub title: &'static str,
    pub detail: String,
    pub remedy: &'static str,
}

pub struct Rule {
    pub name: &'static str,
    pub title: &'static str,
    pub remedy: &'static str,
    /// None if it cannot be judged, because what it looks at is down. Else the detail, if it is raised.
    pub check: fn(&Snapshot, &Thresholds) -> Option<Option<String>>,
}

pub const NATS_DOWN: &str = "nats_down";

/// Causes come before their effects.
pub const RULES: [Rule; 12] = [
    Rule {
        name: "wrong_secret",
        title: "Meta's webhooks are being refused: the app secret is wrong",
        remedy: WRONG_SECRET_REMEDY,
        check: |now, _| {
            let count: usize =
                now.nats.up()?.gateways.iter().map(|gateway| gateway.unresolved_mismatches).sum();
            Some(
                (count >= WRONG_SECRET_THRESHOLD)
                    .then(|| format!("{count} signatures in the last ten minutes matched no app secret.")),
            )
        },
    },
    Rule {
        name: NATS_DOWN,
        title: "NATS is unreachable",
        remedy: "Gateways answer 503 and Meta retries for 7 days. Start NATS with JetStream, or check NATS_URL and the network.",
        check: |now, _| Some(now.nats.error().map(sentence)),
    },
    Rule {
        name: "database_down",
        title: "PostgreSQL is unreachable",
        remedy: "Webhooks wait safely in the stream. Start PostgreSQL, or check DATABASE_URL and the network.",
        check: |now, _| Some(now.database.error().map(sentence)),
    },
    Rule {
        name: "no_gateway",
        title: "No gateway is running",
        remedy: "It has stopped or cannot reach NATS. Start bustia-gateway with the same NATS_URL and BUSTIA_NAMESPACE; Meta retries for 7 days.",
        check: |now, _| {
            Some(now.nats.up()?.gateways.is_empty().then(|| "No gateway answered the roll call.".into()))
        },
    },
    Rule {
        name: "no_processor",
        title: "No processor is running",
        remedy: "It has stopped or cannot reach NATS. Start bustia-processor; webhooks wait safely in the stream.",
        check: |now, _| {
            Some(now.nats.up()?.processors.is_empty().then(|| "No processor answered the roll call.".into()))
        },
    },
    Rule {
        name: "setup",
        title: "The set-up needs attention",
        remedy: "Mend what is named; until then webhooks can be refused or left waiting.",
        check: |now, _| {
            let problems =
                [now.nats.up()?.setup_problems.as_slice(), &now.database.up()?.setup_problems].concat();
            Some((!problems.is_empty()).then(|| sentence(&problems.join("; "))))
        },
    },
    Rule {
        name: "backlog",
        title: "Webhooks are waiting too long",
        remedy: "The database is probably down, read-only, full or slow. Read the processor's log; if it is merely busy, add a processor.",
        check: |now, limits| {
            let stream = now.stream()?;
            let cause =
                now.nats.up()?.processors.iter().find_map(|processor| processor.waiting_for.as_deref());
            let cause = cause.map(|cause| format!(" A processor says: {cause}.")).unwrap_or_default();
            let is_late = stream.backlog_age_seconds >= limits.alarm_backlog_age.as_secs();
            Some(is_late.then(|| {
                format!(
                    "{} are waiting, the oldest for {}.{cause}",
                    stream.backlog,
                    span(stream.backlog_age_seconds)
                )
            }))
        },
    },
    Rule {
        name: "stream_limits",
        title: "The stream is near its limits",
        remedy: "Processors are not keeping up. When full it refuses webhooks, and at the age limit it deletes them: mend the backlog, or raise the limits with `bustia-processor stream`.",
        check: |now, _| {
            let stream = now.stream()?;
            let full = stream
                .max_bytes
                .map(|limit| stream.bytes * 100 / limit.max(1))
                .filter(|percent| *percent >= STREAM_FULL_PERCENT);
            let expiring = stream
                .max_age_seconds
                .filter(|limit| stream.backlog_age_seconds * 100 >= limit * BACKLOG_EXPIRING_PERCENT);
            let expiring = expiring
                .map(|limit| format!("An unprocessed webhook is close to the age limit of {}.", span(limit)));
            Some(expiring.or(full.map(|percent| format!("It is {percent}% full."))))
        },
    },
    Rule {
        name: "dead_letters",
        title: "Some items could not be stored",
        remedy: "Meta sent something unusable, or a constraint refused it. See `bustia-processor dead-letters list`, then retry or discard them.",
        check: |now, _| {
            Some(counted(now.database.up()?.troubles.new_dead_letters, "parked in the last 24 hours"))
        },
    },
    Rule {
        name: "events_exhausted",
        title: "Some events could not be delivered",
        remedy: "A destination kept failing. See `bustia-processor events list`, mend it, then run `events retry`.",
        check: |now, _| Some(counted(now.database.up()?.troubles.exhausted_events, "out of attempts")),
    },
    Rule {
        name: "graph_token",
        title: "Media is not being copied: Meta refuses the Graph token",
        remedy: "It has probably expired. Put a system user's token in WHATSAPP_GRAPH_TOKEN (or its file) within 7 days, after which Meta deletes the files.",
        check: |now, _| {
            Some(
                now.database
                    .up()?
                    .troubles
                    .graph_token_refused
                    .then(|| "The last attempt was refused.".into()),
            )
        },
    },
    Rule {
        name: "silence",
        title: "No webhooks are arriving",
        remedy: "Another tool may have taken over the callback URL, or the certificate has expired. Check the webhook and its fields in Meta's App Dashboard.",
        check: |now, limits| {
            let quiet = (now.taken_at - now.last_accepted_at().unwrap_or(now.stream()?.created_at))
                .to_std()
                .unwrap_or_default();
            Some(
                limits
                    .alarm_silence
                    .filter(|limit| quiet >= *limit)
                    .map(|_| format!("None was accepted for {}.", span(quiet.as_secs()))),
            )
        },
    },
];

pub fn raised(snapshot: &Snapshot, thresholds: &Thresholds) -> Vec<Alarm> {
    let alarm = |rule: &Rule| {
        Some(Alarm {
            name: rule.name,
            title: rule.title,
            detail: (rule.check)(snapshot, thresholds)??,
            remedy: rule.remedy,
        })
    };
    RULES.iter().filter_map(alarm).collect()
}

fn counted(count: i64, what: &str) -> Option<String> {
    (count > 0).then(|| format!("{count} {what}."))
}

fn sentence(clause: &str) -> String {
    let mut letters = clause.chars();
    format!("{}{}.", letters.next().unwrap_or_default().to_uppercase(), letters.as_str())
}
