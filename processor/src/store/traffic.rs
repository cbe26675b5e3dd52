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

pub async fn add(conn: &Conn, messages: usize, statuses: usize, leads: usize) -> QueryResult<usize> {
    sql("insert into bustia.traffic as t select date_trunc('minute', now()), $1, $2, $3 where $1 + $2 + $3 > 0
         on conflict (minute) do update
         set messages = t.messages + $1, statuses = t.statuses + $2, leads = t.leads + $3")
    .bind(messages as i64)
    .bind(statuses as i64)
    .bind(leads as i64)
    .execute(conn)
    .await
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
