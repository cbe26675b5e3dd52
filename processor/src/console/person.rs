//! All that is held on one person, whether or not they have a lead.

use bustia_rules::conversation::HUMAN;
use bustia_rules::holders::Identity;
use bustia_rules::party::Key;
use bustia_rules::profile::{Dated, Profile};
use bustia_rules::time::Time;
use chrono::{DateTime, Utc};
use maud::{Markup, html};

use super::layout::absolute;
use super::search::Someone;
use super::timeline::{self, Whose};
use super::{held, merges, traces};
use crate::people::identities;
use crate::people::lookup::{self, Lead, MessagePosition};
use crate::people::rows::LeadRow;
use crate::postgres::Conn;
use crate::sends;

pub async fn show(
    conn: &Conn,
    someone: &Someone,
    before: Option<&MessagePosition>,
) -> anyhow::Result<Markup> {
    let (person, key, lead) = match someone {
        Someone::Lead(id) => (Some(*id), None, lookup::lead(conn, *id).await?),
        Someone::Stranger(key, person) => (*person, Some(key), None),
    };
    let identities = identities::of_people(conn, Vec::from_iter(person)).await?;
    let mut periods: Vec<_> =
        identities.iter().map(|identity| (identity.key.clone(), identity.period)).collect();
    if let Some(key) = key.filter(|_| periods.is_empty()) {
        periods.push((key.clone(), identities::open_period(conn, key).await?));
    }
    let stranger = match key {
        Some(key) => Some((key, strangers_address(conn, key, &identities).await?)),
        None => None,
    };
    let timeline = timeline::page(conn, &Whose { person, key, query: &someone.query() }, before).await?;
    Ok(html! {
        @if let Some(lead) = &lead { (lead_card(lead, &identities)) (merges::card(conn, lead, &identities).await?) }
        @if let Some((key, address)) = &stranger {
            @if held::is_own_number(conn, key).await? { p.card #own { (address) " is one of the business's own numbers, and not a customer." } }
            @else { (strangers_card(address, &identities)) }
        }
        (former_holders(conn, &identities).await?)
        (traces::cards(conn, lead.map(|lead| lead.row.id), &periods).await?)
        (timeline.unwrap_or_else(|| html! { p.card.muted { "No messages." } }))
    })
}

/// Their address and their name, for a list.
pub async fn label(conn: &Conn, someone: &Someone) -> anyhow::Result<(String, String)> {
    Ok(match someone {
        Someone::Stranger(key, person) => {
            let identities = identities::of_people(conn, Vec::from_iter(*person)).await?;
            (strangers_address(conn, key, &identities).await?, "No lead".into())
        }
        Someone::Lead(id) => {
            let lead = lookup::living(conn, *id).await?.unwrap_or_default();
            (
                lead.phone.as_ref().map_or_else(|| format!("Lead {id}"), |phone| format!("+{phone}")),
                title(&lead).into(),
            )
        }
    })
}

fn lead_card(Lead { row, conversations, .. }: &Lead, identities: &[Identity]) -> Markup {
    let optional = [
        ("Username", &row.username),
        ("CRM id", &row.external_id),
        ("First ad", &row.ad_id),
        ("Latest ad", &row.last_ad_id),
    ];
    html! {
        section.card {
            h2 #lead { bdi { (title(row)) } " " span.tag { (row.status) } @if row.marketing_opt_out { " " span.tag.bad { "no marketing" } } }
            dl.facts {
                dt { "Lead" } dd { code { (row.id) } ", from " (row.source) ", since " (absolute(row.created_at)) }
                @if let Some(phone) = &row.phone { dt { "Phone" } dd { "+" (phone) } }
                @for (label, value) in optional { @if let Some(value) = value { dt { (label) } dd { bdi { (value) } } } }
                dt { "Reply window" }
                dd {
                    @if conversations.is_empty() { "Never opened" }
                    @for one in conversations { p { (window(one.window_closes_at)) ", on number " code { (one.phone_number_id) } @if one.handled_by == HUMAN { " " span.tag { "with staff" } } } }
                }
                (identity_rows(identities))
            }
        }
    }
}

fn strangers_card(address: &str, identities: &[Identity]) -> Markup {
    let mut profile = Profile::default();
    identities.iter().for_each(|identity| profile.merge(&identity.profile));
    let name = profile.name.map(|name| name.2).or(profile.address_book_name.and_then(|name| name.2));
    html! {
        section.card {
            h2 #lead { (address) " " span.tag { "no lead" } @if let Some(Dated(.., true)) = profile.opt_out { " " span.tag.bad { "no marketing" } } }
            p.muted { "No message from them is stored, and no CRM has added them." }
            dl.facts {
                @if let Some(name) = name { dt { "Name" } dd { bdi { (name) } } }
                @if let Some(Dated(_, at, has_stopped)) = profile.opt_out {
                    dt { "Marketing" } dd { @if has_stopped { "Stopped" } @else { "Resumed" } @if at != Time::BEGINNING { " " (absolute(at.utc())) } }
                }
                (identity_rows(identities))
            }
        }
    }
}

async fn former_holders(conn: &Conn, identities: &[Identity]) -> anyhow::Result<Markup> {
    let mut former = Vec::new();
    for Identity { key, period, person, .. } in identities {
        let is_former = |holder: &held::Holder| {
            holder.is_lead && holder.until <= period.since && Some(holder.person) != *person
        };
        former.extend(
            held::holders(conn, key).await?.into_iter().filter(is_former).map(|holder| (key, holder)),
        );
    }
    Ok(html! {
        @for (key, holder) in former {
            p.card.former {
                span { (address(key, identities)) " belonged to " a href={ "/lookup?q=lead:" (holder.person) } { "another lead" } " until " (absolute(holder.until.utc())) "." }
            }
        }
    })
}

fn identity_rows(identities: &[Identity]) -> Markup {
    html! {
        @if !identities.is_empty() {
            dt { "Identities" }
            dd { @for Identity { key, period, .. } in identities { p {
                code { (address(key, identities)) }
                @if period.until != Time::END { " retired; theirs until " (absolute(period.until.utc())) }
            } } }
        }
    }
}

fn window(closes_at: Option<DateTime<Utc>>) -> Markup {
    html! {
        @match closes_at {
            Some(closes) if closes > Utc::now() => { span.good { "Open" } " until " (absolute(closes)) }
            Some(closes) => { "Closed " (absolute(closes)) }
            None => "Never opened",
        }
    }
}

/// A key drops a digit that some countries' numbers may or may not have, so the phone is shown as Meta last wrote it.
pub fn address(key: &Key, identities: &[Identity]) -> String {
    let mut written =
        identities.iter().filter_map(|identity| Some(identity.profile.phone.as_ref()?.2.clone()));
    let phone = written.find(|phone| Key::phone(phone) == *key).or(key.as_phone());
    phone.map_or_else(|| key.user_id().unwrap_or_default().into(), |phone| format!("+{}", phone.digits()))
}

/// If Meta has never named them, only a send can say how their number is written.
async fn strangers_address(conn: &Conn, key: &Key, identities: &[Identity]) -> anyhow::Result<String> {
    if identities.is_empty() && key.is_phone() {
        let sent = sends::queries::without_message(conn, None, std::slice::from_ref(key), 1).await?;
        if let Some(digits) = sent.into_iter().find_map(|send| send.recipient) {
            return Ok(format!("+{digits}"));
        }
    }
    Ok(address(key, identities))
}

fn title(lead: &LeadRow) -> &str {
    lead.name.as_deref().or(lead.username.as_deref()).unwrap_or("No name")
}
