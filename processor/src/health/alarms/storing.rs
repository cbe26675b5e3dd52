//! Alarms about getting webhooks from the stream into the database.

use chrono::TimeDelta;

use super::Severity::Critical;
use super::{Rule, sentence};
use crate::elapsed::span;
use crate::health::snapshot::NatsState;

/// Trimming keeps a healthy stream below this.
const STREAM_FULL_PERCENT: u64 = 90;
const BACKLOG_EXPIRING_PERCENT: u64 = 75;
/// Long enough for a server's restart, and short enough to be announced within 30 s.
const FAILING_AFTER: TimeDelta = TimeDelta::seconds(10);
const STALLED_AFTER: TimeDelta = TimeDelta::seconds(20);

pub const RULES: &[Rule] = &[
    Rule {
        name: "database_down",
        severity: Critical,
        title: "PostgreSQL is unreachable",
        remedy: "Webhooks wait safely in the stream. Start PostgreSQL, or check DATABASE_URL and the network.",
        check: |now, _| Some(now.database.error().map(sentence)),
    },
    Rule {
        name: "no_processor",
        severity: Critical,
        title: "No processor is running",
        remedy: "It has stopped or cannot reach NATS. Start bustia-processor; webhooks wait safely in the stream.",
        check: |now, _| {
            Some(
                now.nats
                    .up()?
                    .working_processors()
                    .next()
                    .is_none()
                    .then(|| "No processor answered the roll call.".into()),
            )
        },
    },
    Rule {
        name: "second_database",
        severity: Critical,
        title: "Two databases are pointed at one stream",
        remedy: "The stream serves only the first. Give a staging copy its own BUSTIA_NAMESPACE. To replace the database, stop the old one's processors and then start the new one's.",
        check: |now, _| {
            let nats = now.nats.up()?;
            let served = nats.serves.as_ref().map_or("another", |served| &served.address);
            let detail = match nats.processors.iter().find(|processor| processor.is_turned_away) {
                Some(other) => Some(format!(
                    "Processor {} takes nothing: the stream serves {served}.",
                    other.instance.name
                )),
                None => now
                    .is_of_another_database()
                    .then(|| format!("The stream serves {served}, and DATABASE_URL is another.")),
            };
            Some(detail)
        },
    },
    Rule {
        name: "setup",
        severity: Critical,
        title: "The set-up needs attention",
        remedy: "Mend what is named; until then webhooks can be refused or left waiting.",
        check: |now, _| {
            let known = [
                now.nats.up().map(|nats| &nats.setup_problems),
                now.records().map(|records| &records.setup_problems),
            ];
            let problems: Vec<_> = known.iter().flatten().copied().flatten().map(String::as_str).collect();
            match problems.as_slice() {
                [] => known.iter().all(Option::is_some).then_some(None),
                _ => Some(Some(sentence(&problems.join("; ")))),
            }
        },
    },
    Rule {
        name: "processor_failing",
        severity: Critical,
        title: "Webhooks are not being stored",
        remedy: "They wait safely in the stream. Mend what is named; the processor's log has more.",
        check: |now, _| {
            let nats = now.nats.up()?;
            let failing = nats.working_processors().find_map(|processor| {
                let lasted = Some(now.taken_at - processor.waiting_since?)
                    .filter(|lasted| *lasted >= FAILING_AFTER)?;
                let (name, cause) = (&processor.instance.name, processor.waiting_for.as_ref()?);
                Some(format!(
                    "Processor {name} has failed for {}: {cause}.",
                    span(lasted.num_seconds().unsigned_abs())
                ))
            });
            // Whatever the processors say of themselves. A processor of the last release does not report its commits.
            let is_quiet = |processor: &bustia_shared::roll_call::ProcessorReport| {
                now.taken_at - processor.last_commit_at.unwrap_or(processor.instance.started_at)
                    >= STALLED_AFTER
            };
            let reporting = || nats.working_processors().filter(|processor| processor.database.is_some());
            let waited = now.stream().map_or(0, |stream| stream.backlog_age_seconds);
            let is_stalled = waited >= STALLED_AFTER.num_seconds().unsigned_abs()
                && reporting().count() > 0
                && reporting().all(is_quiet);
            Some(failing.or(is_stalled.then(|| {
                format!(
                    "One has waited for {}, and nothing has committed lately.{}",
                    span(waited),
                    cause(nats)
                )
            })))
        },
    },
    Rule {
        name: "backlog",
        severity: Critical,
        title: "Webhooks are waiting too long",
        remedy: "The database is probably down, read-only, full, locked or slow. Read the processor's log; if it is merely busy, add a processor.",
        check: |now, limits| {
            let (stream, cause) = (now.stream()?, cause(now.nats.up()?));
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
        severity: Critical,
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
];

fn cause(nats: &NatsState) -> String {
    let said = nats
        .working_processors()
        .find_map(|processor| processor.waiting_for.as_ref().or(processor.set_aside.as_ref()));
    said.map(|cause| format!(" A processor says: {cause}.")).unwrap_or_default()
}
