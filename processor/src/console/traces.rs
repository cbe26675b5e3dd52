//! What is held on a person and is not in their timeline.

use bustia_rules::party::{Key, PersonId};
use bustia_rules::time::Period;
use bustia_whatsapp::concerns::in_words;
use bustia_whatsapp::content;
use maud::{Markup, html};

use super::layout::{absolute, escaped};
use super::{held, timeline};
use crate::postgres::Conn;
use crate::sends;

pub async fn cards(conn: &Conn, lead: Option<PersonId>, held: &[(Key, Period)]) -> anyhow::Result<Markup> {
    let (found, keys) =
        (held::of(conn, held).await?, held.iter().map(|(key, _)| key.clone()).collect::<Vec<_>>());
    let mut unsent = sends::queries::without_message(conn, lead, &keys, held::LATEST).await?;
    unsent.retain(|send| send.lead_id == lead);
    let letters = found.dead_letters.iter().map(|(at, id, reason)| {
        (*at, html! { a href={ "/dead-letters?id=" (id) } { "Dead letter " (id) } ": " (reason) })
    });
    let unsent = unsent.iter().rev().map(|send| {
        let said = send.content.as_ref().and_then(content::text_of).unwrap_or_default();
        (send.created_at, html! { span.tag.bad[send.state == "failed"] { (send.state) } " " bdi { (said) } @if let Some(reason) = &send.reason { p.muted.reason { (reason) } } })
    });
    let statuses = found.group_statuses.iter().map(|(at, wamid, status, json)| (*at, html! { span.tag { (status) } " " a href={ "/lookup?q=" (escaped(wamid)) } { "a message in a group" } (timeline::errors_in_status(json)) }));
    let notices = found.notices.iter().map(|(at, field)| (*at, html! { (in_words(field)) }));
    Ok(html! {
        (card("From or about them, and not stored", letters.collect()))
        (card("Sends that have made no message", unsent.collect()))
        (card("Their latest statuses in groups", statuses.collect()))
        (card("The latest other webhooks about them", notices.collect()))
    })
}

fn card(title: &str, rows: Vec<(chrono::DateTime<chrono::Utc>, Markup)>) -> Markup {
    html! {
        @if !rows.is_empty() {
            section.card { h2 { (title) } ul.rows { @for (at, row) in rows { li { div { (row) } span.muted.small { (absolute(at)) } } } } }
        }
    }
}
