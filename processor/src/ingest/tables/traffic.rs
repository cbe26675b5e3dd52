//! Counts of what all processors have stored, by which one tells a bad item from an outage.

use chrono::{DateTime, DurationRound, TimeDelta, Utc};
use diesel::prelude::*;
use diesel::upsert::excluded;
use diesel_async::RunQueryDsl;

use crate::postgres::Conn;
use crate::postgres::schema::traffic::{leads, messages, minute, statuses, table as traffic};
use crate::postgres::statement::{PreparedOnce, statement};

const KEPT_FOR: TimeDelta = TimeDelta::days(2);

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
pub async fn totals(mut conn: &Conn) -> QueryResult<Counts> {
    let recent = traffic.filter(minute.ge(start_of(TimeDelta::hours(1)) - TimeDelta::hours(1)));
    let rows: Vec<Counts> = recent.select((messages, statuses, leads)).load(&mut conn).await?;
    Ok(rows.into_iter().fold(Counts::default(), std::ops::Add::add))
}

/// Also sums up the rows of `message_counts`. Of two processors that do so at once, the second finds them gone.
pub async fn forget_old(mut conn: &Conn) -> QueryResult<usize> {
    statement!("sum_counts").run(conn).await?;
    diesel::delete(traffic.filter(minute.lt(Utc::now() - KEPT_FOR))).execute(&mut conn).await
}

fn start_of(step: TimeDelta) -> DateTime<Utc> {
    Utc::now().duration_trunc(step).unwrap_or_default()
}
