//! Overwrites the webhooks in the stream that concern only erased people.

use async_nats::jetstream::stream::Stream;
use bustia_rules::item::Item;
use chrono::{DateTime, Utc};
use serde::Serialize;

use crate::ingest::{Mode, policy, screen};
use crate::nats::{Broker, reader};
use crate::postgres::{Conn, End};

#[derive(Default, Serialize, utoipa::ToSchema)]
pub struct Scrubbed {
    pub overwritten: usize,
    /// Webhooks that also hold other people's items, and so must stay.
    pub shared: usize,
    /// When the age limit removes the last of those. None if there are none, or no limit.
    pub shared_until: Option<DateTime<Utc>>,
}

/// It goes by every erasure on record, so it also finishes one that was interrupted. `is_theirs` tells
/// this person's items, which a dry run has not recorded.
pub async fn run(
    conn: &Conn,
    broker: &Broker,
    stream: &Stream,
    is_theirs: &impl Fn(&Item) -> bool,
    mode: &Mode,
    mut on_progress: impl FnMut(usize),
) -> anyhow::Result<Scrubbed> {
    let info = stream.get_info().await?;
    let policy = policy::read(conn).await?;

    let mut scrubbed = Scrubbed::default();
    let mut batches = reader::read(stream, 1..i64::try_from(info.state.last_sequence)? + 1);
    while let Some(webhooks) = batches.recv().await.transpose()? {
        let others: Vec<_> =
            webhooks.iter().flat_map(|webhook| &webhook.items).filter(|item| !is_theirs(item)).collect();
        let kept = screen::screen(conn, &others, &policy, mode).await?.kept;
        let mut to_erase = Vec::new();
        for webhook in webhooks.iter().filter(|webhook| !webhook.items.is_empty()) {
            if kept.binary_search_by_key(&webhook.stream_seq, |item| item.arrival.stream_seq).is_err() {
                to_erase.extend(webhook.stream_seq);
            } else if webhook.items.iter().any(is_theirs) {
                scrubbed.shared += 1;
                scrubbed.shared_until = Some(webhook.received_at + info.config.max_age)
                    .filter(|_| !info.config.max_age.is_zero());
            }
        }
        if mode.end == End::Commit {
            broker.shred(stream, &to_erase).await?;
        }
        scrubbed.overwritten += to_erase.len();
        on_progress(webhooks.len());
    }
    Ok(scrubbed)
}
