//! `/notices`: what Meta has said about the account, its numbers and its templates, in words.

use actix_web::{HttpResponse, web};
use bustia_rules::item::AccountNotice;
use bustia_whatsapp::concerns::{self, in_words};
use bustia_whatsapp::json::as_time;
use maud::{Markup, html};
use serde::Deserialize;
use serde_json::Value;

use super::layout::{self, relative};
use crate::health::snapshot::Reached;
use crate::meta::notices;
use crate::postgres::Conn;
use crate::web::State;

const ON_OVERVIEW: usize = 5;
const PAGE_SIZE: usize = 50;

#[derive(Deserialize)]
pub struct Paging {
    #[serde(default)]
    page: u16,
}

pub async fn page(state: web::Data<State>, paging: web::Query<Paging>) -> HttpResponse {
    let listing = async {
        let (conn, page) = (state.database.pooled().await?, i64::from(paging.page));
        let notices =
            notices::account_notices(&conn, None, page * PAGE_SIZE as i64, PAGE_SIZE as i64 + 1).await?;
        let link = |page| format!("/notices?page={page}");
        Ok(html! {
            @if page == 0 { (in_force(&conn).await?) }
            section.card { h2 { "All, newest first" } (list(&notices, PAGE_SIZE)) }
            (layout::pager((page > 0).then(|| link(page - 1)), (notices.len() > PAGE_SIZE).then(|| link(page + 1))))
        })
    };
    layout::page(
        "Notices",
        "/notices",
        &html! { h1 { "Notices" } (layout::or_outage(Reached::by(listing).await)) },
    )
}

pub async fn summary(conn: &Conn) -> anyhow::Result<Markup> {
    let notices = notices::account_notices(conn, None, 0, ON_OVERVIEW as i64).await?;
    Ok(html! {
        (in_force(conn).await?)
        section.card #notices { h2 { "Latest notices" } (list(&notices, ON_OVERVIEW)) p { a href="/notices" { "All notices" } } }
    })
}

async fn in_force(conn: &Conn) -> anyhow::Result<Markup> {
    let mut standing = notices::concerns_in_force(conn).await?;
    standing.sort_by_key(|concern| concern.topic);
    Ok(html! {
        @if !standing.is_empty() { section.card #in-force { h2 { "In force at Meta" } ul.rows { @for concern in standing { li { div { (concern.text) } } } } } }
    })
}

fn list(notices: &[AccountNotice], most: usize) -> Markup {
    html! {
        @if notices.is_empty() { p.muted { "None. Subscribe to the account and template fields to see them here." } }
        ul.rows { @for notice in notices.iter().take(most) {
            li {
                div {
                    p.reason { strong { (in_words(&notice.field)) } " " @if let Some(kind) = &notice.kind { span.tag { (in_words(kind)) } } }
                    @for trouble in concerns::troubles_in(notice) { p { (trouble) } }
                    p.muted.small { (facts("", &notice.payload).join(" · ")) }
                }
                span.muted { (relative(Some(notice.last_seen_at))) }
            }
        } }
    }
}

/// Every value in the JSON, each under the name of its member.
fn facts(name: &str, json: &Value) -> Vec<String> {
    let is_constant = |text: &str| text.len() > 3 && text.chars().all(|c| c.is_ascii_uppercase() || c == '_');
    let is_time = ["expiration", "timestamp"].iter().any(|word| name.ends_with(word));
    let value = match (json, as_time(json).filter(|_| is_time)) {
        (Value::Null, _) => return Vec::new(),
        (Value::Object(members), _) => {
            return members
                .iter()
                .filter(|(name, _)| *name != "event")
                .flat_map(|(name, json)| facts(name, json))
                .collect();
        }
        (Value::Array(items), _) => return items.iter().flat_map(|json| facts(name, json)).collect(),
        (_, Some(time)) => time.utc().format("%F %R UTC").to_string(),
        (Value::String(text), _) if is_constant(text) => in_words(text),
        (Value::String(text), _) => text.clone(),
        (other, _) => other.to_string(),
    };
    vec![format!("{}: {value}", in_words(name))]
}
