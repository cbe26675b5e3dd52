//! Writes webhooks in one transaction. If PostgreSQL refuses the data, halves the batch until the one
//! item to blame stands alone, parks that item, and applies the rest.

use std::ops::Range;

use futures_util::try_join;

use super::{Mode, Outcome, Webhook, apply};
use crate::domain::item::{Item, Record};
use crate::store::{Conn, End, fault, progress, traffic, transaction};
use crate::whatsapp;

/// An error is an outage: nothing was parked for it, and the caller should try again.
pub async fn ingest(conn: &mut Conn, webhooks: &[Webhook], mode: &Mode) -> anyhow::Result<Outcome> {
    let (mut outcome, refused) = bisect(conn, webhooks, mode).await?;
    for (webhook, _) in refused.into_iter().filter_map(|(index, reason)| Some((webhooks.get(index)?, reason)))
    {
        outcome.add(item_by_item(conn, webhook, mode).await?);
    }
    Ok(outcome)
}

/// Also returns the index of each webhook that was refused on its own, with the reason.
async fn bisect(
    conn: &mut Conn,
    webhooks: &[Webhook],
    mode: &Mode,
) -> anyhow::Result<(Outcome, Vec<(usize, String)>)> {
    let (mut outcome, mut refused) = (Outcome::default(), Vec::new());
    let mut pending = vec![(0, webhooks)];
    while let Some((offset, part)) = pending.pop() {
        let items: Vec<_> = part.iter().flat_map(|webhook| &webhook.items).collect();
        let error = match commit(conn, &items, sequences(part), mode).await {
            Ok(done) => {
                outcome.add(done);
                continue;
            }
            Err(error) => error,
        };
        let Some((code, message)) = fault::refusal_of_data(&error) else { return Err(error) };
        match part.split_at(part.len() / 2) {
            ([], _) => refused.push((offset, format!("PostgreSQL refused it ({code}): {message}"))),
            (first, second) => pending.extend([(offset + first.len(), second), (offset, first)]),
        }
    }
    Ok((outcome, refused))
}

async fn item_by_item(conn: &mut Conn, webhook: &Webhook, mode: &Mode) -> anyhow::Result<Outcome> {
    let mut letters = whatsapp::take_apart(&webhook.body, webhook.received_at);
    let mut singles = Vec::new();
    for item in &mut letters {
        item.stream_seq = webhook.stream_seq;
        if let Record::DeadLetter(letter) = &item.record {
            let single = Webhook::parse(letter.raw.clone().into(), webhook.stream_seq, webhook.received_at);
            // Progress is recorded below, once every item is either applied or parked.
            singles.push(Webhook { stream_seq: None, ..single });
        }
    }
    let (mut outcome, refused) = bisect(conn, &singles, mode).await?;
    outcome.erased_webhooks.clear();
    let mut to_park = Vec::new();
    for (index, reason) in refused {
        if let Some(mut item) = letters.get(index).cloned() {
            if let Record::DeadLetter(letter) = &mut item.record {
                letter.reason = reason;
            }
            to_park.push(item);
        }
    }
    outcome
        .add(commit(conn, &Vec::from_iter(&to_park), sequences(std::slice::from_ref(webhook)), mode).await?);
    Ok(outcome)
}

async fn commit(
    conn: &mut Conn,
    items: &[&Item],
    sequences: Vec<Range<i64>>,
    mode: &Mode,
) -> anyhow::Result<Outcome> {
    transaction(conn, mode.end, async |conn| {
        let outcome = apply(conn, items, mode).await?;
        if let Some(stream) = mode.live_stream.as_ref().filter(|_| mode.end == End::Commit) {
            let (messages, statuses) = (outcome.new_messages.len(), outcome.advanced_statuses.len());
            try_join!(
                progress::record(conn, stream, &sequences),
                traffic::add(conn, messages, statuses, outcome.new_leads.len())
            )?;
        }
        Ok(outcome)
    })
    .await
}

/// As runs of consecutive numbers.
fn sequences(webhooks: &[Webhook]) -> Vec<Range<i64>> {
    let mut runs: Vec<Range<i64>> = Vec::new();
    for sequence in webhooks.iter().filter_map(|webhook| webhook.stream_seq) {
        match runs.last_mut() {
            Some(run) if run.end == sequence => run.end += 1,
            _ => runs.push(sequence..sequence + 1),
        }
    }
    runs
}
