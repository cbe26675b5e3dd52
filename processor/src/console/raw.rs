//! `/raw`: the webhook behind a message, from the stream or the archive.

use actix_web::{HttpResponse, web};
use bustia_rules::delivery_status::DeliveryStatus;
use bustia_rules::item::{Item, Record};
use bustia_whatsapp::Webhook;
use maud::{Markup, html};
use serde::Deserialize;

use super::layout;
use crate::archive::index::Stretch;
use crate::health::snapshot::Reached;
use crate::history::reader::{ALWAYS, History, Read};
use crate::ingest::{policy, screen};
use crate::people::lookup;
use crate::web::State;
use crate::web::request::without_nul;

#[derive(Deserialize)]
pub struct Which {
    wamid: String,
    /// The webhook of this status, and not that of the content.
    status: Option<String>,
}

pub async fn page(state: web::Data<State>, which: web::Query<Which>) -> HttpResponse {
    let wamid = without_nul(&which.wamid);
    let content = html! {
        h1 { "Raw webhook" }
        p { a href={ "/lookup?q=" (layout::escaped(&wamid)) } { "Back to the message" } }
        (layout::or_outage(Reached::by(webhook(&state, &wamid, which.status.as_deref().and_then(DeliveryStatus::parse))).await))
    };
    layout::page("Raw webhook", "/lookup", &content)
}

async fn webhook(state: &State, wamid: &str, status: Option<DeliveryStatus>) -> anyhow::Result<Markup> {
    let gone = html! { p.card { "It is not held: it has expired or been trimmed, or the message came through the API, or an earlier version did not note its place." } };
    let conn = state.database.pooled().await?;
    let Some(sequence) = lookup::stream_seq(&conn, wamid, status).await? else { return Ok(gone) };
    let Some(webhook) = find(state, sequence, |item| is_it(item, wamid, status)).await? else {
        return Ok(gone);
    };
    let (items, policy) = (Vec::from_iter(&webhook.items), policy::read(&conn).await?);
    if screen::screen(&conn, &items, &policy, &state.quiet).await?.kept.len() < items.len() {
        return Ok(html! { p.card { "It is not shown, because it also holds data that was erased." } });
    }
    Ok(html! {
        section.card {
            p.muted { "Stream sequence " (sequence) ", received " (layout::absolute(webhook.received_at)) ". Indented for reading." }
            (layout::code_block(&webhook.body))
        }
    })
}

fn is_it(item: &Item, wamid: &str, status: Option<DeliveryStatus>) -> bool {
    let Record::Message(message) = &item.record else { return false };
    message.wamid == wamid && status.is_none_or(|status| message.delivery.status == Some(status))
}

/// A stream that was made anew uses the same sequences again, so each is tried until one holds the message.
async fn find(
    state: &State,
    sequence: i64,
    is_it: impl Fn(&Item) -> bool,
) -> anyhow::Result<Option<Webhook>> {
    let history =
        History::open(state.nats.broker().await?.find_stream().await?, state.archive.clone()).await?;
    let former = history.former(&ALWAYS).into_iter().filter(|stretch| stretch.sequences.contains(&sequence));
    let streams = [history.present()].into_iter().chain(former.map(|stretch| stretch.stream));
    let candidates = streams.map(|stream| Stretch { stream, sequences: sequence..sequence + 1 }).collect();
    let holds_it = |webhook: &Webhook| webhook.items.iter().any(&is_it);
    let mut reads = history.read(candidates, ALWAYS);
    while let Some(read) = reads.recv().await.transpose()? {
        match read {
            Read::Webhooks(_, mut webhooks) if webhooks.iter().any(holds_it) => return Ok(webhooks.pop()),
            Read::Webhooks(..) => {}
            Read::Damage(damage) => anyhow::bail!("segment {damage}"),
        }
    }
    Ok(None)
}
