//! Counts for each minute, so that charts never scan messages.

use chrono::{DateTime, DurationRound, TimeDelta, Utc};
use diesel::prelude::*;
use diesel::upsert::excluded;
use diesel_async::RunQueryDsl;

use super::Conn;
use super::schema::traffic::{leads, messages, minute, statuses, table as traffic};
use super::statement::PreparedOnce;

const KEPT_FOR: TimeDelta = TimeDelta::days(2);

pub struct Bucket {
    pub start: DateTime<Utc>,
    pub counts: Counts,
}

#[derive(Clone, Copy, Default, PartialEq, Queryable)]
pub struct Counts {
    pub messages: i64,
    pub statuses: i64,
    pub leads: i64,
}

impl std::ops::Add for Counts {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            messages: self.messages + other.messages,
            statuses: self.statuses + other.statuses,
            leads: self.leads + other.leads,
        }
    }
}

pub async fn add(mut conn: &Conn, counts: Counts) -> QueryResult<usize> {
    if counts == Counts::default() {
        return Ok(0);
    }
    let now = minute.eq(start_of(TimeDelta::minutes(1)));
    let row = (now, messages.eq(counts.messages), statuses.eq(counts.statuses), leads.eq(counts.leads));
    let sums = (
        messages.eq(messages + excluded(messages)),
        statuses.eq(statuses + excluded(statuses)),
        leads.eq(leads + excluded(leads)),
    );
    PreparedOnce(diesel::insert_into(traffic).values(row).on_conflict(minute).do_update().set(sums))
        .execute(&mut conn)
        .await
}

/// Since the start of the last hour, so that for an hour at a time it only rises.
pub async fn totals(conn: &Conn) -> QueryResult<Counts> {
    Ok(recent(conn, TimeDelta::hours(1), 2)
        .await?
        .into_iter()
        .fold(Counts::default(), |sum, hour| sum + hour.counts))
}

/// The last `count` periods of length `step`, oldest first.
pub async fn recent(mut conn: &Conn, step: TimeDelta, count: i32) -> QueryResult<Vec<Bucket>> {
    let first = start_of(step) - step * (count - 1);
    let rows: Vec<(DateTime<Utc>, Counts)> = traffic
        .filter(minute.ge(first))
        .select((minute, (messages, statuses, leads)))
        .load(&mut conn)
        .await?;
    let bucket = |start: DateTime<Utc>| {
        let within = rows.iter().filter(|(at, _)| (start..start + step).contains(at));
        Bucket { start, counts: within.fold(Counts::default(), |sum, (_, counts)| sum + *counts) }
    };
    Ok((0..count).map(|index| bucket(first + step * index)).collect())
}

pub async fn forget_old(mut conn: &Conn) -> QueryResult<usize> {
    diesel::delete(traffic.filter(minute.lt(Utc::now() - KEPT_FOR))).execute(&mut conn).await
}

fn start_of(step: TimeDelta) -> DateTime<Utc> {
    Utc::now().duration_trunc(step).unwrap_or_default()
}
