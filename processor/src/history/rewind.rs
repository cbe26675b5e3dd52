//! Notices that the stream went back, as after a restore of NATS or a power cut. Its sequences are then
//! used again, for webhooks that the database and the consumer both take for done.

use std::time::Duration;

use async_nats::jetstream::stream::Stream;
use chrono::{DateTime, Utc};

use crate::alarms::incidents::{self, Extent, IncidentKind};
use crate::ingest::tables::progress::{self, Landmark, Progress};
use crate::nats::{self, CONSUMER};
use crate::postgres::statement::statement;
use crate::postgres::{Conn, End, transaction};

/// A cluster's new leader can lack its latest messages for a moment.
const CLUSTER_SETTLES: Duration = Duration::from_secs(2);

/// Returns whether it had gone back. `known` must have been read before the stream's state was.
pub async fn mend(
    conn: &mut Conn,
    stream: &mut Stream,
    known: &Progress,
    is_thorough: bool,
) -> anyhow::Result<bool> {
    let Some(fork) = find(stream, known, is_thorough).await? else { return Ok(false) };

    // A consumer from before may be ahead of the stream. One made since is right, and knows what was acked.
    if let Some(consumer) = nats::consumer_info(stream).await?
        && known.landmark.is_none_or(|landmark| consumer.created <= landmark.received_at)
    {
        stream.delete_consumer(CONSUMER).await?;
    }
    let identity = nats::identity(stream);
    let resumed_at =
        nats::first_from(stream, fork.unsigned_abs()).await?.map_or_else(Utc::now, |first| first.time);
    transaction(conn, End::Commit, async |conn| {
        // Otherwise another processor has mended it.
        if progress::lock(conn, &identity).await? == *known {
            tracing::error!(
                from = known.end() - 1,
                to = fork - 1,
                "the stream went back, as after a restore of NATS"
            );
            progress::forget_from(conn, &identity, known, fork).await?;
            journal_waiting_events(conn).await?;
            let since = known.landmark.map(|landmark| landmark.received_at);
            incidents::record(
                conn,
                IncidentKind::Rewound,
                Extent { webhooks: None, since, until: Some(resumed_at) },
            )
            .await?;
        }
        Ok(true)
    })
    .await
}

/// Their webhooks may be gone, and then only the journal can give them back.
pub async fn journal_waiting_events(conn: &Conn) -> diesel::QueryResult<()> {
    statement!("journal_waiting_events").run(conn).await
}

/// The first sequence that no longer holds what was taken from it.
pub async fn find(stream: &mut Stream, known: &Progress, is_thorough: bool) -> anyhow::Result<Option<i64>> {
    let fork = first_changed(stream, known, is_thorough).await?;
    if fork.is_none() || stream.cached_info().config.num_replicas == 1 {
        return Ok(fork);
    }
    tokio::time::sleep(CLUSTER_SETTLES).await;
    stream.info().await?;
    first_changed(stream, known, is_thorough).await
}

async fn first_changed(stream: &Stream, known: &Progress, is_thorough: bool) -> anyhow::Result<Option<i64>> {
    let end = nats::end_of(stream);
    let is_shorter = end < known.end();
    let Some(landmark) = known.landmark else { return Ok(is_shorter.then_some(end)) };
    let found = nats::first_from(stream, landmark.sequence.unsigned_abs()).await?;
    match found.filter(|found| found.sequence == landmark.sequence.unsigned_abs()) {
        Some(found) if Landmark::new(landmark.sequence, found.time) == landmark => {
            Ok(is_shorter.then_some(end))
        }
        // It was erased or trimmed. A rewind would also have broken the connection, so one search is enough.
        None if !is_shorter && !is_thorough => Ok(None),
        _ => {
            let later =
                first_received_after(stream, landmark.received_at, end.min(landmark.sequence + 1)).await?;
            Ok(later.or(is_shorter.then_some(end)))
        }
    }
}

/// A binary search among the sequences below `end`.
async fn first_received_after(stream: &Stream, time: DateTime<Utc>, end: i64) -> anyhow::Result<Option<i64>> {
    let (mut unsearched, mut first) = (1..end, None);
    while !unsearched.is_empty() {
        let middle = unsearched.start + (unsearched.end - unsearched.start) / 2;
        let found = nats::first_from(stream, middle.unsigned_abs()).await?;
        let found = found.map(|found| Landmark::new(found.sequence.cast_signed(), found.time));
        match found.filter(|found| found.sequence < unsearched.end) {
            Some(found) if found.received_at <= time => unsearched.start = found.sequence + 1,
            later => (unsearched.end, first) = (middle, later.map(|found| found.sequence).or(first)),
        }
    }
    Ok(first)
}
