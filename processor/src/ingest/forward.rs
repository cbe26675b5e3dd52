//! Queues webhooks for the destinations that take them as Meta sent them.

use super::{Mode, screen};
use crate::domain::event::{self, FORWARDED};
use crate::domain::item::{Arrival, Item, Record};
use crate::store::outbox::{self, Outgoing};
use crate::store::{Conn, in_order, installation, progress};
use crate::whatsapp::Webhook;

/// The caller holds the lock on people, and has yet to record these webhooks as done.
pub async fn queue(conn: &Conn, stream: &str, webhooks: Vec<&Webhook>, mode: &Mode) -> anyhow::Result<()> {
    let (rules, done) = in_order!(installation::rules(conn), progress::of(conn, stream))?;
    let items: Vec<_> = webhooks.iter().flat_map(|webhook| &webhook.items).collect();
    let is_erased = screen::screen(conn, &items, &rules, mode).await?.is_erased;

    // Cutting an erased person out would break Meta's signature, so a body that they share is withheld whole.
    let erased = items.iter().zip(is_erased).filter(|(_, is_erased)| *is_erased);
    let withheld: Vec<_> = erased.map(|(item, _)| item.arrival.stream_seq).collect();
    // One that NATS delivers again was queued by its first commit.
    let done = done.unwrap_or_default();
    let is_repeat = |webhook: &Webhook| webhook.stream_seq.is_some_and(|sequence| done.has(sequence));

    let new =
        webhooks.into_iter().filter(|webhook| !is_repeat(webhook) && !withheld.contains(&webhook.stream_seq));
    Ok(outbox::add(conn, &new.map(outgoing).collect::<Vec<_>>()).await.map(drop)?)
}

/// A body with several people takes its turn with the first of them.
fn outgoing(webhook: &Webhook) -> Outgoing<'_> {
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
