//! The leads that were merged into one: when, on what evidence, and how to undo it.

use bustia_rules::holders::{Holding, Identity};
use bustia_rules::link::{Evidence, Link};
use bustia_rules::party::Key;
use maud::{Markup, html};

use super::layout::absolute;
use super::person::address;
use crate::people::links;
use crate::people::lookup::{self, Lead};
use crate::people::merges::{self, Entry};
use crate::postgres::Conn;
use bustia_rules::time::Time;
use chrono::TimeDelta;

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
                    p.muted { (entry.and_then(|entry| evidence(entry, &links, identities)).unwrap_or("The time and the evidence were not recorded.".into())) }
                    p { "To undo it: " code.command { "bustia-processor split " (lead.row.id) " --merged-id " (row.id) } }
                }
            }
        }
    })
}

/// The link that made the merge: the first between what the two leads had then. What came later only confirms it.
fn evidence(entry: &Entry, links: &[Link], identities: &[Identity]) -> Option<String> {
    let joins = |side: &[Holding], link: &Link| {
        let is_among = |key: &Key| side.iter().any(|held| held.key == *key);
        is_among(&link.own.key) != is_among(&link.other.key)
    };
    let known_at =
        |link: &Link| if link.evidence.is_decided() { link.last_at } else { link.own.at.max(link.other.at) };
    // Meta's clock can be ahead of this one.
    let merged_at = Time::from(entry.merged_at + TimeDelta::minutes(1));
    let candidates =
        links.iter().filter(|link| link.evidence.joins() && joins(&entry.its_identities.0, link));
    // Undoing another merge writes links that hold the rest together, and those look like somebody's word.
    let link = candidates.filter(|link| known_at(link) <= merged_at).min_by_key(|link| {
        (
            link.evidence.is_decided(),
            !joins(&entry.survivors_identities.0, link),
            known_at(link),
            link.evidence,
        )
    })?;
    let (one, other) = (address(&link.own.key, identities), address(&link.other.key, identities));
    Some(match link.evidence {
        Evidence::Merged => format!("Somebody said that {one} and {other} are one person."),
        Evidence::Corrected => format!("Somebody corrected a phone, which joined {one} and {other}."),
        Evidence::ChangedId | Evidence::NumberChange => {
            format!("Meta announced a change between {one} and {other}.")
        }
        _ => format!("Meta named {one} and {other} together."),
    })
}
