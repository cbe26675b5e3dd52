//! `/lookup`: what happened to this person, or to this message?

use actix_web::{HttpResponse, web};
use maud::{Markup, html};
use serde::Deserialize;

use super::layout::{self, escaped};
use super::search::{self, Someone};
use super::timeline::{self, Naming};
use super::{held, person};
use crate::health::snapshot::Reached;
use crate::messages::search::{Search as MessageSearch, SearchPosition};
use crate::people::lookup::{self, MessagePosition};
use crate::postgres::Conn;
use crate::web::State;
use crate::web::paging::Cursor;
use crate::web::problem::Problem;
use crate::web::request::without_nul;
use bustia_rules::words::Words;

const MESSAGES_SHOWN: usize = 20;
const WHAT_TO_TYPE: &str = "Phone, name, words, wamid or any id";

#[derive(Deserialize)]
pub struct Search {
    #[serde(default)]
    q: String,
    before: Option<Cursor<MessagePosition>>,
    /// Where a search for words goes on.
    from: Option<Cursor<SearchPosition>>,
}

pub async fn page(state: web::Data<State>, search: web::Query<Search>) -> Result<HttpResponse, Problem> {
    let query = without_nul(search::tidied(&search.q));
    let content = html! {
        h1 { "Look up" }
        form.search role="search" action="/lookup" {
            input #q name="q" type="search" value=(query) required autofocus[query.is_empty()] aria-label=(WHAT_TO_TYPE) placeholder=(WHAT_TO_TYPE);
            button { "Look up" }
        }
        @if query.is_empty() { p.muted { "A phone can be typed any way, with or without its country code." } }
        @else { (layout::or_outage(Reached::by(results(&state, &query, &search)).await)) }
    };
    Ok(layout::page("Look up", "/lookup", &content))
}

async fn results(state: &State, query: &str, paging: &Search) -> anyhow::Result<Markup> {
    let conn = state.database.pooled().await?;
    if let Some(message) = lookup::message(&conn, query).await? {
        let party = lookup::party_of(&conn, &message.wamid).await?;
        let whose = match (message.lead_id, party) {
            (Some(id), _) => Some(Someone::Lead(id)),
            (None, Some(key)) => Some(search::holder_at(&conn, key, message.occurred_at.into()).await?),
            (None, None) => None,
        };
        let letters = held::dead_letters_with(&conn, query).await?;
        return Ok(html! {
            @if !letters.is_empty() { (refused(&letters)) }
            section.card { h2 { "This message" } (timeline::entries(&conn, &[message], Naming::Plain).await?) }
            @if let Some(whose) = whose { (person::show(&conn, &whose, None).await?) }
        });
    }
    match search::find(&conn, query).await?.as_slice() {
        [] => by_words(&conn, query, paging.from.as_ref().map(|cursor| cursor.0.clone())).await,
        [someone] => person::show(&conn, someone, paging.before.as_ref().map(|cursor| &cursor.0)).await,
        several => choices(&conn, "That could be any of these", several).await,
    }
}

/// For a text that is nobody's id: a refused message, a name, or something that was said.
async fn by_words(conn: &Conn, query: &str, from: Option<SearchPosition>) -> anyhow::Result<Markup> {
    if query.starts_with("wamid.") {
        let letters = held::dead_letters_with(conn, query).await?;
        return Ok(if letters.is_empty() { nothing_found(query) } else { refused(&letters) });
    }
    let Ok(words) = Words::parse(query) else { return Ok(nothing_found(query)) };
    let named = if from.is_none() { held::leads_named(conn, &words).await? } else { Vec::new() };
    let named: Vec<_> = named.into_iter().map(Someone::Lead).collect();
    let (link, is_later_page) = (format!("/lookup?q={}", escaped(query)), from.is_some());
    let found = MessageSearch { words, ..MessageSearch::default() }.run(conn, from, MESSAGES_SHOWN).await?;
    let has_messages = !found.messages.is_empty() || found.next.is_some() || is_later_page;
    Ok(html! {
        @if !named.is_empty() { (choices(conn, "Leads with that name", &named).await?) }
        @if has_messages {
            section.card #said {
                h2 { "Messages with those words, newest first" }
                @if found.messages.is_empty() { p.muted { "None in this stretch of time." } }
                (timeline::entries(conn, &found.messages, Naming::WithLead).await?)
                p.links {
                    @if is_later_page { a href=(link) { "Newest" } }
                    @if let Some(next) = found.next { a href={ (link) "&from=" (Cursor(next)) } { "Older" } }
                }
            }
        } @else if named.is_empty() { (nothing_found(query)) }
    })
}

fn refused(letters: &[(i64, String)]) -> Markup {
    html! {
        section.card.warning {
            h2 { "Something with that wamid could not be stored" }
            @for (id, reason) in letters { p { a href={ "/dead-letters?id=" (id) } { "Dead letter " (id) } ": " (reason) } }
        }
    }
}

fn nothing_found(query: &str) -> Markup {
    html! {
        section.card {
            h2 { "Nothing found" }
            @if search::could_be_from_meta(query) { p.muted { "Nothing is held on it. It may be in the backlog, or among the " a href="/dead-letters" { "dead letters" } "." } }
            @else { p.muted { "That is not a phone, a user id or a wamid. No lead has it as its id or name, and no message holds it." } }
        }
    }
}

async fn choices(conn: &Conn, title: &str, several: &[Someone]) -> anyhow::Result<Markup> {
    let mut rows = Vec::new();
    for someone in several {
        rows.push((someone.query(), person::label(conn, someone).await?));
    }
    Ok(html! {
        section.card #choices {
            h2 { (title) }
            ul.rows { @for (query, (address, name)) in rows { li { a href={ "/lookup?q=" (escaped(&query)) } { (address) } bdi { (name) } } } }
        }
    })
}
