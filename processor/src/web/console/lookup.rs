//! `/lookup`: what happened to this person, or to this message?

use actix_web::{HttpResponse, web};
use chrono::{DateTime, Utc};
use maud::{Markup, html};
use serde::Deserialize;

use super::layout::{self, absolute};
use super::timeline::{self, Whose};
use crate::domain::party::{Key, PersonId, is_user_id};
use crate::domain::phone::Phone;
use crate::domain::time::Time;
use crate::domain::typed_phone;
use crate::monitor::snapshot::Reached;
use crate::store::lookup::{self, Lead};
use crate::store::{Conn, identities};
use crate::web::{State, without_nul};

#[derive(Deserialize)]
pub struct Search {
    #[serde(default)]
    q: String,
    before: Option<String>,
}

pub async fn page(state: web::Data<State>, search: web::Query<Search>) -> HttpResponse {
    let query = without_nul(search.q.trim());
    let content = html! {
        h1 { "Look up" }
        form.search role="search" action="/lookup" {
            input #q name="q" type="search" value=(query) required autofocus[query.is_empty()]
                aria-label="Phone, user id, wamid or lead id" placeholder="Phone, user id, wamid or lead id";
            button { "Look up" }
        }
        @if query.is_empty() { p.muted { "A phone can be typed any way, with or without its country code." } }
        @else { (layout::or_outage(Reached::by(results(&state, &query, search.before.as_deref())).await)) }
    };
    layout::page("Look up", "/lookup", &content)
}

async fn results(state: &State, query: &str, before: Option<&str>) -> anyhow::Result<Markup> {
    let conn = state.database.pooled().await?;
    if let Some(message) = lookup::message(&conn, query).await? {
        let lead = if let Some(id) = message.lead_id {
            person(&conn, id, None).await?
        } else {
            html! {}
        };
        return Ok(
            html! { section.card { h2 { "This message" } (timeline::entries(&conn, &[message]).await?) } (lead) },
        );
    }
    if let Some(lead) =
        if let Ok(id) = query.parse() { lookup::living(&conn, PersonId(id)).await? } else { None }
    {
        return person(&conn, lead.id, before).await;
    }

    let as_typed = [typed_phone::parse_or_international(query, None).ok(), Phone::parse(query)];
    let exact: Vec<_> = if is_user_id(query) {
        vec![Key::user(query)]
    } else {
        as_typed.iter().flatten().map(Key::phone).collect()
    };
    let national: Vec<_> = typed_phone::in_any_region(query).iter().map(Key::phone).collect();
    for keys in [&exact, &national] {
        match lookup::leads_by_keys(&conn, keys.iter().collect()).await?.as_slice() {
            [] => {}
            [id] => return person(&conn, *id, before).await,
            ids => return choices(&conn, ids).await,
        }
    }
    for key in &exact {
        let whose = Whose { person: lookup::holder(&conn, key).await?, key: Some(key), query };
        if let Some(timeline) = timeline::page(&conn, &whose, before).await? {
            return Ok(
                html! { p.card { "They have no lead, because they have never written. These messages were sent to them." } (timeline) },
            );
        }
    }
    Ok(
        html! { section.card { h2 { "Nothing found" } p.muted { "No lead or message matches. It may be in the backlog, or among the " a href="/dead-letters" { "dead letters" } "." } } },
    )
}

async fn choices(conn: &Conn, ids: &[PersonId]) -> anyhow::Result<Markup> {
    let mut leads = Vec::new();
    for id in ids {
        leads.extend(lookup::lead(conn, *id).await?);
    }
    Ok(html! {
        section.card {
            h2 { "That number exists in several countries" }
            ul.rows { @for lead in &leads { li { a href={ "/lookup?q=" (lead.row.id) } { "+" (lead.row.phone.as_deref().unwrap_or_default()) } bdi { (title(lead)) } } } }
        }
    })
}

async fn person(conn: &Conn, id: PersonId, before: Option<&str>) -> anyhow::Result<Markup> {
    let Some(lead) = lookup::lead(conn, id).await? else { return Ok(html! {}) };
    let identities = identities::of_person(conn, lead.row.id).await?;
    let timeline = timeline::page(
        conn,
        &Whose { person: Some(lead.row.id), key: None, query: &lead.row.id.to_string() },
        before,
    )
    .await?;
    let optional =
        [("Username", &lead.row.username), ("CRM id", &lead.row.external_id), ("First ad", &lead.row.ad_id)];
    Ok(html! {
        section.card {
            h2 #lead { bdi { (title(&lead)) } " " span.tag { (lead.row.status) } @if lead.row.marketing_opt_out { " " span.tag.bad { "no marketing" } } }
            dl.facts {
                dt { "Lead" } dd { code { (lead.row.id) } ", from " (lead.row.source) ", since " (absolute(lead.row.created_at)) }
                @if let Some(phone) = &lead.row.phone { dt { "Phone" } dd { "+" (phone) } }
                @for (label, value) in optional { @if let Some(value) = value { dt { (label) } dd { bdi { (value) } } } }
                dt { "Reply window" }
                dd { @match lead.conversations.as_slice() {
                    [] | [_] => (window(lead.window_closes_at)),
                    several => @for one in several { p { code { (one.phone_number_id) } " " (window(one.window_closes_at)) } },
                } }
                dt { "Identities" }
                dd { @for identity in &identities { p {
                    code { (identity.key.0) }
                    @if identity.period.until != Time::END { " retired; theirs until " (absolute(identity.period.until.utc())) }
                } } }
                @if !lead.merged_ids.is_empty() { dt { "Merged in" } dd { @for id in &lead.merged_ids { code { (id) } " " } } }
            }
        }
        (timeline.unwrap_or_else(|| html! { p.card.muted { "No messages." } }))
    })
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

fn title(lead: &Lead) -> &str {
    lead.row.name.as_deref().or(lead.row.username.as_deref()).unwrap_or("No name")
}
