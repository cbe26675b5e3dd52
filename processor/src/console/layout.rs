//! The frame round every page, and the small pieces that pages share.

use actix_web::HttpResponse;
use actix_web::http::StatusCode;
use chrono::{DateTime, Utc};
use indicatif::HumanCount;
use maud::{DOCTYPE, Markup, html};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use crate::elapsed::ago;
use crate::health::snapshot::Reached;

pub fn document(status: StatusCode, title: &str, body: &Markup) -> HttpResponse {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · Bustia" }
                link rel="stylesheet" href="/console.css";
                link rel="icon" href="/favicon.svg";
                script src="/console.js" defer {}
            }
            body { (body) }
        }
    };
    HttpResponse::build(status).content_type("text/html; charset=utf-8").body(page.into_string())
}

pub fn page(title: &str, path: &str, content: &Markup) -> HttpResponse {
    framed(StatusCode::OK, title, path, content)
}

pub fn error_page(status: StatusCode, detail: &str) -> HttpResponse {
    let title = status.canonical_reason().unwrap_or("Error");
    let content = html! { section.card { h1 { (title) } p.reason { (detail) "." } p { a href="/" { "Back to the overview" } } } };
    framed(status, title, "", &content)
}

pub fn pager(newer: Option<String>, older: Option<String>) -> Markup {
    html! { p.links { @if let Some(href) = newer { a href=(href) { "Newer" } } @if let Some(href) = older { a href=(href) { "Older" } } } }
}

/// Shows what stands between backticks as code.
pub fn with_code(text: &str) -> Markup {
    html! { @for (index, piece) in text.split('`').enumerate() { @if index % 2 == 1 { code { (piece) } } @else { (piece) } } }
}

fn framed(status: StatusCode, title: &str, path: &str, content: &Markup) -> HttpResponse {
    let body = html! {
        a.skip href="#content" { "Skip to content" }
        header {
            (brand())
            nav aria-label="Pages" {
                @for (href, label) in [("/", "Overview"), ("/lookup", "Look up"), ("/notices", "Notices"), ("/dead-letters", "Dead letters")] {
                    a href=(href) aria-current=[(href == path).then_some("page")] { (label) }
                }
            }
            form method="post" action="/logout" { button.quiet { "Sign out" } }
        }
        main #content { (content) }
    };
    document(status, title, &body)
}

pub fn brand() -> Markup {
    html! { span.brand { img src="/favicon.svg" alt="" width="22" height="22"; "Bustia" } }
}

/// The content, or what kept it from being read.
pub fn or_outage(content: Reached<Markup>) -> Markup {
    match content {
        Reached::Up(content) => content,
        Reached::Down { error } => {
            html! { section.card.outage { h2 { "This cannot be shown just now" } p { (error) } } }
        }
    }
}

pub fn relative(time: Option<DateTime<Utc>>) -> Markup {
    html! { time datetime=[time.map(|time| time.to_rfc3339())] title=[time.map(|time| time.format("%F %T UTC"))] { (ago(time)) } }
}

pub fn absolute(time: DateTime<Utc>) -> Markup {
    html! { time datetime=(time.to_rfc3339()) { (time.format("%F %T UTC")) } }
}

pub fn count(number: u64) -> HumanCount {
    HumanCount(number)
}

pub fn escaped(text: &str) -> String {
    utf8_percent_encode(text, NON_ALPHANUMERIC).to_string()
}

/// Indented if it is JSON.
pub fn code_block(bytes: &[u8]) -> Markup {
    let indented = serde_json::from_slice::<serde_json::Value>(bytes).map(|json| format!("{json:#}"));
    html! { pre tabindex="0" { (indented.unwrap_or_else(|_| String::from_utf8_lossy(bytes).into_owned())) } }
}
