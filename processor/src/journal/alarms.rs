//! Alarms about the journal, and about a database that is a copy.

use std::time::Duration;

use chrono::{DateTime, Utc};
use diesel::QueryResult;
use serde::Serialize;

use super::{facts, state};
use crate::alarms::Raised::While;
use crate::alarms::Severity::{Critical, Warning};
use crate::alarms::{Now, Rule};
use crate::elapsed::span;
use crate::postgres::Conn;

const BEHIND_AFTER: Duration = Duration::from_secs(20);

pub const RULES: &[Rule<Status>] = &[
    Rule {
        name: "journal_behind",
        severity: Critical,
        title: "Decisions are not reaching the journal",
        remedy: "Until they do, no event or send leaves, and losing the database would lose them. The processor's log says why; its NATS user must be able to publish to the journal.",
        raised: While(behind),
    },
    Rule {
        name: "inert_copy",
        severity: Warning,
        title: "This database is a copy",
        remedy: "That is right for staging. If it is meant to replace the original, stop that one and run `bustia-processor take-over`.",
        raised: While(copy),
    },
];

#[derive(Default, Serialize)]
pub struct Status {
    oldest_unshipped_at: Option<DateTime<Utc>>,
    snapshot_at: Option<DateTime<Utc>>,
    copied_at: Option<DateTime<Utc>>,
}

pub async fn status(conn: &Conn) -> QueryResult<Status> {
    let state = state::read(conn).await?;
    // A database that is catching up has old facts, from its backup.
    let oldest_unshipped_at = facts::oldest(conn).await?.filter(|_| state.has_journal);
    Ok(Status { oldest_unshipped_at, snapshot_at: state.snapshot_at, copied_at: state.copied_at })
}

fn behind(status: &Status, now: &Now) -> Option<String> {
    let waited = Some(now.since(status.oldest_unshipped_at?)).filter(|waited| *waited >= BEHIND_AFTER)?;
    Some(format!("One has waited for {}.", span(waited.as_secs())))
}

fn copy(status: &Status, _: &Now) -> Option<String> {
    let since = status.copied_at?.format("%F %T UTC");
    Some(format!(
        "It makes no send, tells no destination and deletes no file from before {since}, and keeps no archive."
    ))
}
