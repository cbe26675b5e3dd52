//! Queues webhooks for the destinations that take them as Meta sent them.

use std::borrow::Cow;

use bustia_rules::event::{self, FORWARDED};
use bustia_rules::item::{Arrival, Item, Record};
use bustia_rules::party::Key;
use bustia_whatsapp::Webhook;
use bustia_whatsapp::cut::Rest;
use chrono::{DateTime, Utc};
use diesel::prelude::*;
use diesel_async::RunQueryDsl;

use super::outbox::{self, Outgoing};
use crate::ingest::Mode;
use crate::ingest::policy::{self, Policy};
use crate::ingest::screen::cut;
use crate::ingest::tables::progress;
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
    webhooks.retain(|webhook| !webhook.is_rewritten);
    let new = without_erased(conn, &webhooks, mode).await?;
    Ok(outbox::add(
        conn,
        &new.iter().flatten().map(|webhook| outgoing(webhook)).collect::<Vec<_>>(),
        &mode.audience,
    )
    .await
    .map(drop)?)
}

/// Each webhook as a tool may get it: cut down and signed anew if it holds erased words, or None if it holds no other.
pub async fn without_erased<'a>(
    conn: &Conn,
    webhooks: &[&'a Webhook],
    mode: &Mode,
) -> anyhow::Result<Vec<Option<Cow<'a, Webhook>>>> {
    // Retention is about what Bustia keeps, and not about what a tool hears.
    let policy = Policy { purged_before: None, ..policy::read(conn).await? };
    let rests = cut::rests(conn, webhooks, &policy, mode, &[]).await?;
    let forwarded = |(whole, rest): (&&'a Webhook, Option<Rest>)| {
        let Some(rest) = rest else { return Some(Cow::Borrowed(*whole)) };
        let body = rest.whole()?;
        let signature = cut::sign(&body, whole, &mode.app_secrets);
        if signature.is_none() {
            tracing::warn!(
                "a webhook that was cut down is forwarded unsigned: set WHATSAPP_APP_SECRET here too"
            );
        }
        Some(Cow::Owned(Webhook {
            signature,
            ..Webhook::parse(body.into(), whole.stream_seq, whole.received_at)
        }))
    };
    Ok(webhooks.iter().zip(rests).map(forwarded).collect())
}

/// Its id, body, signature and time of receipt.
type Queued = (i64, Vec<u8>, Option<String>, DateTime<Utc>);

/// The same for those that are already queued, and name one of these keys.
pub async fn cut_queued(mut conn: &Conn, keys: Vec<&Key>, mode: &Mode) -> anyhow::Result<usize> {
    use crate::postgres::schema::outbox::{body, id, mentions, party, received_at, signature, table};
    let naming_them = table.filter(body.is_not_null()).filter(mentions.overlaps_with(keys));
    let rows: Vec<Queued> =
        naming_them.select((id, body.assume_not_null(), signature, received_at)).load(&mut conn).await?;
    let read = |(row, bytes, signed, at): Queued| {
        (row, Webhook { signature: signed, ..Webhook::parse(bytes.into(), None, at) })
    };
    let (rows, wholes): (Vec<_>, Vec<_>) = rows.into_iter().map(read).unzip();
    let mut changed = 0;
    for (row, forwarded) in rows.into_iter().zip(without_erased(conn, &Vec::from_iter(&wholes), mode).await?)
    {
        changed += match forwarded {
            Some(Cow::Borrowed(_)) => 0,
            Some(Cow::Owned(rest)) => {
                let rest = outgoing(&rest);
                let cut_down = (
                    body.eq(rest.body),
                    signature.eq(rest.signature),
                    party.eq(rest.party),
                    mentions.eq(rest.mentions),
                );
                diesel::update(table.find(row)).set(cut_down).execute(&mut conn).await?
            }
            None => diesel::delete(table.find(row)).execute(&mut conn).await?,
        };
    }
    Ok(changed)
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
