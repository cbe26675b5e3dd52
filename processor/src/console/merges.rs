//! The leads that were merged into one: when, on what evidence, and how to undo it.

use bustia_rules::holders::Identity;
use bustia_rules::link::{Evidence, Link};
use bustia_rules::party::Key;
use maud::{Markup, html};

use super::layout::absolute;
use crate::people::links;
use crate::people::lookup::{self, Lead};
use crate::people::merges::{self, Entry};
use crate::postgres::Conn;

pub async fn card(conn: &Conn, lead: &Lead, identities: &[Identity]) -> anyhow::Result<Markup> {
    if lead.merged_ids.is_empty() {
        return Ok(html! {});
    }
    let (rows, journal) =
        (lookup::leads(conn, lead.merged_ids.clone()).await?, merges::journal(conn, lead.row.id).await?);
    let links =
        links::around(conn, &identities.iter().map(|identity| &identity.key).collect::<Vec<_>>()).await?;
    Ok(html! {
        section.card #merges {
            h2 { "Merged into this lead" }
            @for row in lead.merged_ids.iter().filter_map(|id| rows.get(id)) {
                @let entry = journal.iter().find(|entry| entry.absorbed == row.id);
                div {
                    p {
                        "Lead " code { (row.id) }
                        @if let Some(name) = &row.name { ", " bdi { (name) } }
                        @if let Some(phone) = &row.phone { ", +" (phone) }
                        @if let Some(entry) = entry { ", on " (absolute(entry.merged_at)) } "."
                    }
                    p.muted { (entry.and_then(|entry| evidence(entry, &links)).unwrap_or("The time and the evidence were not recorded.".into())) }
                    p { "To undo it: " code.command { "bustia-processor split " (lead.row.id) " --merged-id " (row.id) } }
                }
            }
        }
    })
}

/// The strongest link between what the merged lead had and anything else.
fn evidence(entry: &Entry, links: &[Link]) -> Option<String> {
    let was_its = |key: &Key| entry.its_identities.0.iter().any(|held| held.key == *key);
    let crossing = links
        .iter()
        .filter(|link| link.evidence.joins() && was_its(&link.own.key) != was_its(&link.other.key));
    let link = crossing.min_by_key(|link| link.evidence)?;
    let (one, other) = (&link.own.key.0, &link.other.key.0);
    Some(match link.evidence {
        Evidence::Merged => format!("Somebody said that {one} and {other} are one person."),
        Evidence::Corrected => format!("Somebody corrected a phone, which joined {one} and {other}."),
        Evidence::ChangedId | Evidence::NumberChange => {
            format!("Meta announced a change between {one} and {other}.")
        }
        _ => format!("Meta named {one} and {other} together."),
    })
}
