//! `/lookup`: what happened to this person, or to this message?

use actix_web::{HttpResponse, web};
use maud::{Markup, html};
use serde::Deserialize;

use super::layout::{self, escaped};
use super::search::{self, Someone};
use super::{person, timeline};
use crate::health::snapshot::Reached;
use crate::people::lookup::{self, MessagePosition};
use crate::postgres::Conn;
use crate::web::State;
use crate::web::paging::Cursor;
use crate::web::problem::Problem;
use crate::web::request::without_nul;

const WHAT_TO_TYPE: &str = "Phone, user id, wamid, lead id or CRM id";

#[derive(Deserialize)]
pub struct Search {
    #[serde(default)]
    q: String,
    before: Option<Cursor<MessagePosition>>,
}

pub async fn page(state: web::Data<State>, search: web::Query<Search>) -> Result<HttpResponse, Problem> {
    let (query, before) = (without_nul(search.q.trim()), search.before.as_ref().map(|cursor| &cursor.0));
    let content = html! {
        h1 { "Look up" }
        form.search role="search" action="/lookup" {
            input #q name="q" type="search" value=(query) required autofocus[query.is_empty()] aria-label=(WHAT_TO_TYPE) placeholder=(WHAT_TO_TYPE);
            button { "Look up" }
        }
        @if query.is_empty() { p.muted { "A phone can be typed any way, with or without its country code." } }
        @else { (layout::or_outage(Reached::by(results(&state, &query, before)).await)) }
    };
    Ok(layout::page("Look up", "/lookup", &content))
}

async fn results(state: &State, query: &str, before: Option<&MessagePosition>) -> anyhow::Result<Markup> {
    let conn = state.database.pooled().await?;
    if let Some(message) = lookup::message(&conn, query).await? {
        let party = lookup::party_of(&conn, &message.wamid).await?;
        let whose = match (message.lead_id, party) {
            (Some(id), _) => Some(Someone::Lead(id)),
            (None, Some(key)) => Some(Someone::Stranger(key.clone(), lookup::holder(&conn, &key).await?)),
            (None, None) => None,
        };
        return Ok(html! {
            section.card { h2 { "This message" } (timeline::entries(&conn, &[message]).await?) }
            @if let Some(whose) = whose { (person::show(&conn, &whose, None).await?) }
        });
    }
    match search::find(&conn, query).await?.as_slice() {
        [] => Ok(nothing_found(query)),
        [someone] => person::show(&conn, someone, before).await,
        several => choices(&conn, several).await,
    }
}

fn nothing_found(query: &str) -> Markup {
    html! {
        section.card {
            h2 { "Nothing found" }
            @if search::could_be_from_meta(query) { p.muted { "Nothing is held on it. It may be in the backlog, or among the " a href="/dead-letters" { "dead letters" } "." } }
            @else { p.muted { "That is not a phone, a user id or a wamid, and no lead has it as its id." } }
        }
    }
}

async fn choices(conn: &Conn, several: &[Someone]) -> anyhow::Result<Markup> {
    let mut rows = Vec::new();
    for someone in several {
        rows.push((someone.query(), person::label(conn, someone).await?));
    }
    Ok(html! {
        section.card #choices {
            h2 { "That could be any of these" }
            ul.rows { @for (query, (address, name)) in rows { li { a href={ "/lookup?q=" (escaped(&query)) } { (address) } bdi { (name) } } } }
        }
    })
}
