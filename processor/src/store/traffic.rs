//! Counts for each minute, so that charts never scan messages.

use chrono::{DateTime, Utc};
use diesel::QueryResult;
use serde::Deserialize;

use super::Conn;
use super::sql::sql;

#[derive(Deserialize)]
pub struct Bucket {
    pub start: DateTime<Utc>,
    pub messages: u64,
    pub statuses: u64,
    pub leads: u64,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Counts {
    pub messages: i64,
    pub statuses: i64,
    pub leads: i64,
}

impl std::ops::Add for Counts {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let (messages, statuses) = (self.messages + other.messages, self.statuses + other.statuses);
        Self { messages, statuses, leads: self.leads + other.leads }
    }
}

pub async fn add(conn: &Conn, counts: Counts) -> QueryResult<usize> {
    if counts == Counts::default() {
        return Ok(0);
    }
    sql("insert into bustia.traffic as t values (date_trunc('minute', now()), $1, $2, $3)
         on conflict (minute) do update
         set messages = t.messages + $1, statuses = t.statuses + $2, leads = t.leads + $3")
    .bind(counts.messages)
    .bind(counts.statuses)
    .bind(counts.leads)
    .execute(conn)
    .await
}

/// Since the start of yesterday, so that for a day it only rises.
pub async fn totals(conn: &Conn) -> QueryResult<Counts> {
    let totals = sql("select coalesce(sum(messages), 0)::bigint, coalesce(sum(statuses), 0)::bigint, coalesce(sum(leads), 0)::bigint
                      from bustia.traffic where minute >= current_date - 1");
    let (messages, statuses, leads) = totals.one(conn).await?;
    Ok(Counts { messages, statuses, leads })
}

/// The last `count` minutes or hours, oldest first.
pub async fn recent(conn: &Conn, unit: &str, count: i32) -> QueryResult<Vec<Bucket>> {
    sql("select start, counts.*
         from cast('1 ' || $1 as interval) step,
              generate_series(date_trunc($1, now()) - ($2 - 1) * step, now(), step) start,
              lateral (select coalesce(sum(messages), 0) as messages, coalesce(sum(statuses), 0) as statuses,
                              coalesce(sum(leads), 0) as leads
                       from bustia.traffic where minute >= start and minute < start + step) counts
         order by start")
    .bind(unit)
    .bind(count)
    .records(conn)
    .await
}

pub async fn forget_old(conn: &Conn) -> QueryResult<usize> {
    sql("delete from bustia.traffic where minute < now() - interval '2 days'").execute(conn).await
}
