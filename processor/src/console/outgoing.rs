//! The parts of the overview that exist only once they are set up: destinations, sends, the archive and Meta's check.

use bustia_rules::finding::Outcome;
use bytesize::ByteSize;
use chrono::Utc;
use maud::{Markup, html};

use super::layout::{count, relative, with_code};
use crate::events::destinations;
use crate::health::snapshot::DatabaseState;
use crate::postgres::Conn;
use crate::sends;

pub async fn queues(conn: &Conn) -> anyhow::Result<Markup> {
    let (destinations, states) =
        (destinations::with_queues(conn).await?, sends::queries::of_last_day(conn).await?);
    Ok(html! {
        @if !destinations.is_empty() {
            section.card #destinations {
                h2 { "Destinations" }
                table {
                    thead { tr { th { "Name" } th { "State" } th { "Waiting" } th { "Exhausted" } } }
                    tbody { @for (destination, health, queued) in &destinations {
                        @let state = health.state(Utc::now());
                        tr {
                            td { (destination.name) } td.bad[state != "up"] { (state) }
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
