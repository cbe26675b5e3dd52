//! Queues webhooks for the destinations that take them as Meta sent them.

use bustia_rules::event::{self, FORWARDED};
use bustia_rules::item::{Arrival, Item, Record};
use bustia_whatsapp::Webhook;

use super::outbox::{self, Outgoing};
use crate::ingest::tables::progress;
use crate::ingest::{Mode, policy, screen};
use crate::postgres::Conn;

/// The caller has locked the people concerned, and has yet to record these webhooks as done.
pub async fn queue(
    conn: &Conn,
    stream: &str,
    mut webhooks: Vec<&Webhook>,
    mode: &Mode,
) -> anyhow::Result<()> {
    // One that NATS delivers again was queued by its first commit.
    let done = progress::of(conn, stream).await?.unwrap_or_default();
    webhooks.retain(|webhook| webhook.stream_seq.is_none_or(|sequence| !done.has(sequence)));
    let new = without_erased(conn, webhooks, mode).await?;
    Ok(outbox::add(conn, &new.into_iter().map(outgoing).collect::<Vec<_>>()).await.map(drop)?)
}

/// Cutting an erased person out would break Meta's signature, so a body that they share is withheld whole.
pub async fn without_erased<'a>(
    conn: &Conn,
    mut webhooks: Vec<&'a Webhook>,
    mode: &Mode,
) -> anyhow::Result<Vec<&'a Webhook>> {
    let items: Vec<_> = webhooks.iter().flat_map(|webhook| &webhook.items).collect();
    let is_erased = screen::screen(conn, &items, &policy::read(conn).await?, mode).await?.is_erased;
    let erased = items.iter().zip(is_erased).filter(|(_, is_erased)| *is_erased);
    let withheld: Vec<_> = erased.map(|(item, _)| item.arrival.stream_seq).collect();
    webhooks.retain(|webhook| !withheld.contains(&webhook.stream_seq));
    Ok(webhooks)
}

/// A body with several people takes its turn with the first of them.
pub fn outgoing(webhook: &Webhook) -> Outgoing<'_> {
    let mentions: Vec<_> = webhook.items.iter().flat_map(|item| &item.keys).collect();
    Outgoing {
        id: event::new_id(),
        kind: FORWARDED,
        is_status: webhook.items.iter().all(is_status),
        turn: Some(Arrival { stream_seq: webhook.stream_seq, received_at: webhook.received_at }),
        body: Some(&webhook.body),
        signature: webhook.signature.as_deref(),
        party: mentions.first().copied(),
        mentions,
        ..Outgoing::default()
    }
}

fn is_status(item: &Item) -> bool {
    match &item.record {
        Record::Message(message) => message.content.is_none(),
        record => matches!(record, Record::MemberStatus(_)),
    }
}
