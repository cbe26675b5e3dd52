//! The parts of the overview that exist only once they are set up: destinations, sends, the archive and Meta's check.

use bustia_rules::finding::Outcome;
use bytesize::ByteSize;
use chrono::Utc;
use maud::{Markup, html};

use super::layout::{count, relative, with_code};
use crate::alarms::Severity;
use crate::events::destinations;
use crate::health::snapshot::DatabaseState;
use crate::health::snapshot::Snapshot;
use crate::health::table::Alarm;
use crate::postgres::Conn;
use crate::sends;

/// Nobody is paged for a destination until its events are overdue, but the verdict must not say that all is well.
pub fn warning(snapshot: &Snapshot, raised: &[Alarm]) -> Option<Alarm> {
    let stalled = &snapshot.records()?.events.stalled_destinations;
    let each: Vec<_> = stalled.iter().map(|one| one.describe(snapshot.taken_at)).collect();
    (!each.is_empty() && raised.iter().all(|alarm| alarm.name != "events_waiting")).then(|| Alarm {
        name: "destinations_stalled",
        severity: Severity::Warning,
        title: "Events are not being delivered",
        detail: each.join(" "),
        remedy: "Mend the destination, or its URL with `bustia-processor destinations add`. Its events are kept and retried.",
    })
}

pub async fn queues(conn: &Conn) -> anyhow::Result<Markup> {
    let stalled = crate::events::alarms::stalled(conn).await?;
    let (destinations, states) =
        (destinations::with_queues(conn).await?, sends::queries::of_last_day(conn).await?);
    Ok(html! {
        @if !destinations.is_empty() {
            section.card #destinations {
                h2 { "Destinations" }
                table {
                    thead { tr { th { "Name" } th { "State" } th { "Waiting" } th { "Exhausted" } } }
                    tbody { @for (destination, health, queued) in &destinations {
                        @let trouble = stalled.iter().find(|one| one.name == destination.name);
                            @let state = match (health.state(Utc::now()), trouble) {
                                ("up", Some(trouble)) => if trouble.last_error.is_some() { "failing" } else { "slow" },
                                (state, _) => state,
                            };
                        tr {
                            td {
                                    (destination.name)
                                    @if let Some(trouble) = trouble {
                                        p.muted.small { "The oldest is from " (relative(Some(trouble.oldest))) ". " span.reason { (trouble.last_error.as_deref().unwrap_or("No answer yet")) } }
                                    }
                                } td.whole.bad[state != "up"] { (state) }
                            td { (count(queued.waiting.unsigned_abs())) } td { (count(queued.exhausted.unsigned_abs())) }
                        }
                    } }
                }
            }
        }
        @if !states.is_empty() {
            section.card #sends {
                h2 { "Sends of the last day" }
                dl.facts { @for (state, number) in &states { dt.reason { (state) } dd { (count(number.unsigned_abs())) } } }
            }
        }
    })
}

pub fn checks(records: &DatabaseState) -> Markup {
    html! {
        @if let Some(archive) = &records.archive {
            section.card #archive {
                h2 { "Archive" }
                dl.facts {
                    dt { "Holds" } dd {
                        (count(archive.webhooks.unsigned_abs())) " webhook" @if archive.webhooks != 1 { "s" }
                        " in " (ByteSize(archive.bytes.unsigned_abs()))
                    }
                    dt { "Oldest" } dd { (relative(archive.first_at)) }
                    dt { "Up to date" } dd { (relative(Some(archive.copied_at))) }
                }
            }
        }
        @if let Some(check) = &records.meta_check {
            section.card #meta-check {
                h2 { "The set-up at Meta" }
                ul.rows { @for finding in &check.findings.0 {
                    li {
                        div { (finding.detail) @if !finding.remedy.is_empty() { p.muted { (with_code(&finding.remedy)) } } }
                        div { span.tag.good[finding.outcome == Outcome::Ok].bad[finding.outcome == Outcome::Fault] { (finding.outcome.label()) } }
                    }
                } }
                p.muted { "Checked " (relative(Some(check.checked_at))) "." }
            }
        }
    }
}
