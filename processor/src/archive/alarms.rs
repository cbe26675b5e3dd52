//! Alarms about the archive.

use std::time::Duration;

use bustia_whatsapp::concerns::{Concern, Topic};

use super::archive_state::ArchiveState;
use crate::alarms::Raised::{ByConcerns, While};
use crate::alarms::Severity::Critical;
use crate::alarms::{Now, Rule};
use crate::elapsed::span;

/// An idle archivist confirms its place at each inspection, so it is always a little less than this behind.
const LEAST_DELAY: Duration = Duration::from_secs(25);

pub const RULES: &[Rule<Option<ArchiveState>>] = &[
    Rule {
        name: "archive_behind",
        severity: Critical,
        title: "The archive is falling behind",
        remedy: "Until it catches up nothing is trimmed, so the stream can fill. Mend what is named. If you have turned the archive off, run `bustia-processor archive forget`.",
        raised: While(|archive, now| behind(archive.as_ref()?, now)),
    },
    Rule {
        name: "archive_damaged",
        severity: Critical,
        title: "Part of the archive cannot be read",
        remedy: "Restore the file from a backup, and repeat any erasure made since. If there is none, delete it and run `bustia-processor alarms ack archive_damaged`.",
        raised: ByConcerns(&[Topic::Archive]),
    },
];

fn behind(archive: &ArchiveState, now: &Now) -> Option<String> {
    let delay = Some(now.since(archive.copied_at)).filter(|delay| *delay >= LEAST_DELAY)?;
    let since = format!("It was last up to date {} ago", span(delay.as_secs()));
    match &archive.last_error {
        Some(error) => Some(format!("{since}: {error}.")),
        None => now.is_overdue(archive.copied_at).then(|| format!("{since}.")),
    }
}

pub fn concerns(archive: &ArchiveState) -> impl Iterator<Item = Concern> {
    archive.damage.iter().map(|damage| Concern {
        topic: Topic::Archive,
        text: format!("Segment {damage}."),
        cause: format!("segment {damage}"),
    })
}
