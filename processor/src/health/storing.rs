//! Alarms about getting webhooks from the stream into the database.

use std::time::Duration;

use bustia_shared::roll_call::ProcessorReport;

use super::snapshot::{NatsState, Snapshot};
use crate::alarms::Raised::While;
use crate::alarms::Severity::Critical;
use crate::alarms::{Now, Rule, sentence};
use crate::elapsed::span;
use crate::nats::state::StreamState;

/// Trimming keeps a healthy stream below this.
const STREAM_FULL_PERCENT: u64 = 90;
const BACKLOG_EXPIRING_PERCENT: u64 = 75;
/// Long enough for a server's restart, and short enough to be announced within 30 s.
const FAILING_AFTER: Duration = Duration::from_secs(10);
const STALLED_AFTER: Duration = Duration::from_secs(20);

pub const DATABASE_DOWN: Rule<Snapshot> = Rule {
    name: "database_down",
    severity: Critical,
    title: "PostgreSQL is unreachable",
    remedy: "Webhooks wait safely in the stream. Start PostgreSQL, or check DATABASE_URL and the network.",
    raised: While(|snapshot, _| snapshot.database.error().map(sentence)),
};

pub const NO_PROCESSOR: Rule<NatsState> = Rule {
    name: "no_processor",
    severity: Critical,
    title: "No processor is running",
    remedy: "It has stopped or cannot reach NATS. Start bustia-processor; webhooks wait safely in the stream.",
    raised: While(no_processor),
};

fn no_processor(nats: &NatsState, _: &Now) -> Option<String> {
    nats.working_processors().next().is_none().then(|| "No processor answered the roll call.".into())
}

pub const SECOND_DATABASE: Rule<Snapshot> = Rule {
    name: "second_database",
    severity: Critical,
    title: "Two databases are pointed at one stream",
    remedy: "The stream serves only the first. Give a staging copy its own NATS or BUSTIA_NAMESPACE. To replace the database, stop the old one's processors and run `bustia-processor take-over` on the new one.",
    raised: While(second_database),
};

fn second_database(snapshot: &Snapshot, _: &Now) -> Option<String> {
    let nats = snapshot.nats.up()?;
    let owner = nats.serves.as_ref().map_or("another", |owner| &owner.address);
    match nats.processors.iter().find(|processor| processor.is_turned_away) {
        Some(other) => {
            Some(format!("Processor {} takes nothing: the stream serves {owner}.", other.instance.name))
        }
        None => snapshot
            .is_of_another_database()
            .then(|| format!("The stream serves {owner}, and DATABASE_URL is another.")),
    }
}

pub const SETUP: Rule<Snapshot> = Rule {
    name: "setup",
    severity: Critical,
    title: "The set-up needs attention",
    remedy: "Mend what is named; until then webhooks can be refused or left waiting.",
    raised: While(setup),
};

fn setup(snapshot: &Snapshot, _: &Now) -> Option<String> {
    let problems = snapshot.setup_problems();
    (!problems.is_empty()).then(|| sentence(&problems.join("; ")))
}

pub const PROCESSOR_FAILING: Rule<NatsState> = Rule {
    name: "processor_failing",
    severity: Critical,
    title: "Webhooks are not being stored",
    remedy: "They wait safely in the stream. Mend what is named; the processor's log has more.",
    raised: While(|nats, now| failing(nats, now).or_else(|| stalled(nats, now))),
};

fn failing(nats: &NatsState, now: &Now) -> Option<String> {
    nats.working_processors().find_map(|processor| {
        let lasted = Some(now.since(processor.waiting_since?)).filter(|lasted| *lasted >= FAILING_AFTER)?;
        let (name, cause) = (&processor.instance.name, processor.waiting_for.as_ref()?);
        Some(format!("Processor {name} has failed for {}: {cause}.", span(lasted.as_secs())))
    })
}

/// This does not rely on the processors' knowing that something is wrong.
fn stalled(nats: &NatsState, now: &Now) -> Option<String> {
    let is_quiet = |processor: &ProcessorReport| {
        now.since(processor.last_commit_at.unwrap_or(processor.instance.started_at)) >= STALLED_AFTER
    };
    let waited = nats.stream.as_ref()?.backlog_age_seconds;
    let is_stalled = waited >= STALLED_AFTER.as_secs()
        && nats.working_processors().count() > 0
        && nats.working_processors().all(is_quiet);
    is_stalled.then(|| {
        format!("One has waited for {}, and nothing has committed lately.{}", span(waited), cause(nats))
    })
}

pub const BACKLOG: Rule<NatsState> = Rule {
    name: "backlog",
    severity: Critical,
    title: "Webhooks are waiting too long",
    remedy: "The database is probably down, read-only, full, locked or slow. Read the processor's log; if it is merely busy, add a processor.",
    raised: While(backlog),
};

fn backlog(nats: &NatsState, now: &Now) -> Option<String> {
    let StreamState { backlog, backlog_age_seconds: age, .. } = *nats.stream.as_ref()?;
    let is_late = age >= now.thresholds.alarm_backlog_age.as_secs();
    is_late.then(|| format!("{backlog} are waiting, the oldest for {}.{}", span(age), cause(nats)))
}

pub const STREAM_LIMITS: Rule<StreamState> = Rule {
    name: "stream_limits",
    severity: Critical,
    title: "The stream is near its limits",
    remedy: "Processors are not keeping up. When full it refuses webhooks, and at the age limit it deletes them: mend the backlog, or raise the limits with `bustia-processor stream`.",
    raised: While(|stream, _| expiring(stream).or_else(|| nearly_full(stream))),
};

fn expiring(stream: &StreamState) -> Option<String> {
    let limit = stream.max_age_seconds?;
    let is_close = stream.backlog_age_seconds * 100 >= limit * BACKLOG_EXPIRING_PERCENT;
    is_close.then(|| format!("An unprocessed webhook is close to the age limit of {}.", span(limit)))
}

fn nearly_full(stream: &StreamState) -> Option<String> {
    let percent = stream.bytes * 100 / stream.max_bytes?.max(1);
    (percent >= STREAM_FULL_PERCENT).then(|| format!("It is {percent}% full."))
}

fn cause(nats: &NatsState) -> String {
    let said = nats
        .working_processors()
        .find_map(|processor| processor.waiting_for.as_ref().or(processor.set_aside.as_ref()));
    said.map(|cause| format!(" A processor says: {cause}.")).unwrap_or_default()
}
