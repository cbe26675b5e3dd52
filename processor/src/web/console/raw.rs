//! `/raw`: the webhook behind a message, while the stream still has it.

use actix_web::{HttpResponse, web};
use maud::{Markup, html};
use serde::Deserialize;

use super::layout;
use crate::broker;
use crate::ingest::screen;
use crate::monitor::snapshot::Reached;
use crate::store::{installation, lookup};
use crate::web::{State, without_nul};
use crate::whatsapp::Webhook;

#[derive(Deserialize)]
pub struct Which {
    wamid: String,
}

pub async fn page(state: web::Data<State>, which: web::Query<Which>) -> HttpResponse {
    let wamid = without_nul(&which.wamid);
    let content = html! {
        h1 { "Raw webhook" }
        p { a href={ "/lookup?q=" (layout::escaped(&wamid)) } { "Back to the message" } }
        (layout::or_outage(Reached::by(webhook(&state, &wamid)).await))
    };
    layout::page("Raw webhook", "/lookup", &content)
}

async fn webhook(state: &State, wamid: &str) -> anyhow::Result<Markup> {
    let gone = html! { p.card { "The stream does not hold it: it has expired or been trimmed, or the message was recorded through the API." } };
    let conn = state.database.pooled().await?;
    let Some(sequence) = lookup::stream_seq(&conn, wamid).await? else { return Ok(gone) };
    let stream = state.nats.broker().await?.stream().await?;
    let Some(stored) = broker::none_if_missing(stream.get_raw_message(sequence.unsigned_abs()).await)? else {
        return Ok(gone);
    };
    let webhook = Webhook::parse(stored.payload, None, stored.time);
    // In a recreated stream, the same sequence holds another webhook.
    if !webhook.items.iter().any(|item| item.own_name() == Some(wamid.as_bytes())) {
        return Ok(gone);
    }
    let (items, rules) = (Vec::from_iter(&webhook.items), installation::rules(&conn).await?);
    if screen::screen(&conn, &items, &rules, &state.quiet).await?.is_erased.contains(&true) {
        return Ok(
            html! { p.card { "It is not shown, because it also holds data of a person who was erased." } },
        );
    }
    Ok(html! {
        section.card {
            p.muted { "Stream sequence " (sequence) ", received " (layout::absolute(stored.time)) ". Indented for reading." }
            (layout::code_block(&webhook.body))
        }
    })
}
