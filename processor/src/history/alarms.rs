//! Alarms about the archive.

use chrono::TimeDelta;

use crate::elapsed::span;
use crate::health::alarms::Severity::Critical;
use crate::health::alarms::{Acknowledgeable, Rule};

/// An idle archivist confirms its place at each inspection, so it is always a little less than this behind.
const LEAST_DELAY: TimeDelta = TimeDelta::seconds(25);

pub const RULES: &[Rule] = &[
    Rule {
        name: "archive_behind",
        severity: Critical,
        title: "The archive is falling behind",
        remedy: "Until it catches up nothing is trimmed, so the stream can fill. Mend what is named. If you have turned the archive off, run `bustia-processor archive forget`.",
        check: |now, limits| {
            let late = now.records()?.archive.as_ref().and_then(|archive| {
                let delay = Some(now.taken_at - archive.copied_at).filter(|delay| *delay >= LEAST_DELAY)?;
                let since =
                    format!("It was last up to date {} ago", span(delay.num_seconds().unsigned_abs()));
                match &archive.last_error {
                    Some(error) => Some(format!("{since}: {error}.")),
                    None => (delay.to_std().ok()? >= limits.alarm_backlog_age).then(|| format!("{since}.")),
                }
            });
            Some(late)
        },
    },
    Rule {
        name: "archive_damaged",
        severity: Critical,
        title: "Part of the archive cannot be read",
        remedy: "Restore the file from a backup, and repeat any erasure made since. If there is none, delete it and run `bustia-processor alarms ack archive_damaged`.",
        check: |now, _| Acknowledgeable::ArchiveDamaged.check(now),
    },
];
