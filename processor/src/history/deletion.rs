//! What a lower limit would delete. NATS applies one at once, from the oldest webhook on, and trimming follows.

use std::time::Duration;

use async_nats::jetstream::stream::Stream;
use chrono::{DateTime, Utc};
use serde::Serialize;

use crate::nats::{end_of, first_from, reader, start_of};

/// Past the first share of its size limit, processors trim the stream to the second.
pub const TRIM_ABOVE_PERCENT: u64 = 80;
pub const TRIM_TO_PERCENT: u64 = 70;

#[derive(Serialize)]
pub struct Deletion {
    /// By size it rests on the average webhook, and it counts any that were erased.
    pub webhooks: i64,
    pub from_seq: i64,
    pub to_seq: i64,
    pub since: DateTime<Utc>,
    pub until: DateTime<Utc>,
}

/// None if nothing would go.
pub async fn by(
    stream: &Stream,
    max_age: Option<Duration>,
    max_bytes: Option<i64>,
) -> anyhow::Result<Option<Deletion>> {
    let (state, from_seq) = (&stream.cached_info().state, start_of(stream));
    let mut kept_from = from_seq;
    if let Some(age) = max_age {
        let oldest_kept = Utc::now().timestamp_micros().saturating_sub(age.as_micros().try_into()?).max(0);
        let oldest_kept = DateTime::from_timestamp_micros(oldest_kept).unwrap_or_default();
        kept_from = reader::sequence_at(stream, oldest_kept).await?.unwrap_or(end_of(stream));
    }
    if let Some(limit) =
        max_bytes.map(i64::unsigned_abs).filter(|limit| state.bytes > limit / 100 * TRIM_ABOVE_PERCENT)
    {
        let excess = state.bytes - limit / 100 * TRIM_TO_PERCENT;
        let count = excess.div_ceil(state.bytes / state.messages.max(1));
        kept_from = kept_from.max(from_seq + count.cast_signed()).min(end_of(stream));
    }
    if kept_from <= from_seq || state.messages == 0 {
        return Ok(None);
    }
    let last = first_from(stream, kept_from.unsigned_abs() - 1).await?;
    Ok(Some(Deletion {
        webhooks: (kept_from - from_seq).min(state.messages.cast_signed()),
        from_seq,
        to_seq: kept_from - 1,
        since: state.first_timestamp,
        until: last.map_or(state.last_timestamp, |last| last.time),
    }))
}
