//! Which sequences of the stream are accounted for. It commits with the data, so a restore rolls both
//! back together.

use std::ops::Bound;

use bustia_rules::sequences::{self, Sequences};
use chrono::{DateTime, SubsecRound, Utc};
use diesel::prelude::*;
use diesel_async::RunQueryDsl;

use crate::postgres::Conn;
use crate::postgres::schema::stream_progress::{self as progress, applied, landmark_at, landmark_seq};
use crate::postgres::statement::statement;

#[derive(Default, PartialEq)]
pub struct Progress {
    /// Committed, erased, or reported lost.
    pub accounted: Vec<Sequences>,
    pub landmark: Option<Landmark>,
}

/// The last webhook that was committed. If the stream disagrees about it, the stream was rewound.
#[derive(Clone, Copy, PartialEq)]
pub struct Landmark {
    pub sequence: i64,
    pub received_at: DateTime<Utc>,
}

impl Landmark {
    /// NATS keeps nanoseconds, and PostgreSQL microseconds.
    pub fn new(sequence: i64, received_at: DateTime<Utc>) -> Self {
        Self { sequence, received_at: received_at.trunc_subsecs(6) }
    }
}

impl Progress {
    pub fn gaps(&self, within: &Sequences) -> Vec<Sequences> {
        sequences::without(within, &self.accounted)
    }

    pub fn first_gap(&self) -> i64 {
        self.accounted.first().filter(|run| run.start <= 1).map_or(1, |run| run.end)
    }

    pub fn has(&self, sequence: i64) -> bool {
        self.accounted.iter().any(|run| run.contains(&sequence))
    }

    pub fn end(&self) -> i64 {
        self.accounted.last().map_or(1, |run| run.end)
    }
}

type Row = (Vec<(Bound<i64>, Bound<i64>)>, Option<i64>, Option<DateTime<Utc>>);

fn from_row((ranges, sequence, received_at): Row) -> Progress {
    // PostgreSQL gives every range of integers in this form.
    let range = |bounds| {
        if let (Bound::Included(start), Bound::Excluded(end)) = bounds { Some(start..end) } else { None }
    };
    Progress {
        accounted: ranges.into_iter().filter_map(range).collect(),
        landmark: sequence.zip(received_at).map(|(sequence, at)| Landmark::new(sequence, at)),
    }
}

/// None if this database has never met the stream.
pub async fn of(mut conn: &Conn, stream: &str) -> QueryResult<Option<Progress>> {
    let row = progress::table.find(stream).select((applied, landmark_seq, landmark_at));
    Ok(row.get_result(&mut conn).await.optional()?.map(from_row))
}

/// Of the stream that was last committed from.
pub async fn latest(mut conn: &Conn) -> QueryResult<Progress> {
    let rows =
        progress::table.order(landmark_at.desc().nulls_last()).select((applied, landmark_seq, landmark_at));
    Ok(rows.first(&mut conn).await.optional()?.map(from_row).unwrap_or_default())
}

/// The same as [`of`], and nobody else changes it until the transaction ends.
pub async fn lock(mut conn: &Conn, stream: &str) -> QueryResult<Progress> {
    let row = progress::table.find(stream).select((applied, landmark_seq, landmark_at)).for_update();
    row.get_result(&mut conn).await.map(from_row)
}

/// True for the one caller that first records the stream.
pub async fn begin(mut conn: &Conn, stream: &str) -> QueryResult<bool> {
    let row = (progress::stream.eq(stream), applied.eq(Vec::<Sequences>::new()));
    Ok(diesel::insert_into(progress::table).values(row).on_conflict_do_nothing().execute(&mut conn).await?
        > 0)
}

/// For each other stream that this database has met, when its last committed webhook was received.
pub async fn of_other_streams(mut conn: &Conn, stream: &str) -> QueryResult<Vec<Option<DateTime<Utc>>>> {
    progress::table.filter(progress::stream.ne(stream)).select(landmark_at).load(&mut conn).await
}

/// Each webhook is its sequence, and when the stream received it.
pub async fn record(conn: &Conn, stream: &str, webhooks: &[(i64, DateTime<Utc>)]) -> QueryResult<usize> {
    let Some((sequence, received_at)) = webhooks.iter().max() else { return Ok(0) };
    let runs = sequences::runs(webhooks.iter().map(|(sequence, _)| *sequence));
    add(conn, stream, &runs, Some(Landmark::new(*sequence, *received_at))).await
}

/// For webhooks that will never be committed, because they were erased or lost.
pub async fn write_off(conn: &Conn, stream: &str, runs: &[Sequences]) -> QueryResult<usize> {
    if runs.is_empty() { Ok(0) } else { add(conn, stream, runs, None).await }
}

async fn add(
    mut conn: &Conn,
    stream: &str,
    runs: &[Sequences],
    landmark: Option<Landmark>,
) -> QueryResult<usize> {
    statement!("record_progress")
        .bind("stream", stream)
        .column("first", runs, |run| run.start)
        .column("beyond", runs, |run| run.end)
        .bind("landmark_seq", landmark.map(|landmark| landmark.sequence))
        .bind("landmark_at", landmark.map(|landmark| landmark.received_at))
        .execute(&mut conn)
        .await
}

/// After a rewind, the sequences from `first` on name other webhooks. The caller holds [`lock`].
pub async fn forget_from(mut conn: &Conn, stream: &str, known: &Progress, first: i64) -> QueryResult<usize> {
    let kept = known.accounted.iter().map(|run| run.start..run.end.min(first)).filter(|run| !run.is_empty());
    let change = (
        applied.eq(kept.collect::<Vec<_>>()),
        landmark_seq.eq(None::<i64>),
        landmark_at.eq(None::<DateTime<Utc>>),
    );
    diesel::update(progress::table.find(stream)).set(change).execute(&mut conn).await
}
