//! Figures for `status`, the alarms and the console. Each query reads a bounded part of an index.

use chrono::{DateTime, Utc};
use diesel::QueryResult;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Conn;
use super::sql::sql;

pub const COUNT_UP_TO: i64 = 10_000;
pub const FUNNEL_SAMPLE: i64 = 20_000;

#[derive(Clone, Default, Deserialize, Serialize)]
pub struct Troubles {
    pub dead_letters: i64,
    /// Parked in the last 24 hours, and neither retried nor discarded.
    pub new_dead_letters: i64,
    pub exhausted_events: i64,
    pub graph_token_refused: bool,
    pub has_messages: bool,
}

#[derive(Deserialize)]
pub struct Funnel {
    pub outbound: u64,
    pub sent: u64,
    pub delivered: u64,
    pub read: u64,
    pub failed: u64,
    /// The commonest failure codes: code, Meta's title, count.
    pub failures: Vec<(Option<i32>, Option<String>, u64)>,
}

#[derive(Deserialize)]
pub struct AccountNotice {
    pub field: String,
    pub kind: Option<String>,
    pub last_seen_at: DateTime<Utc>,
    pub payload: Value,
}

pub async fn troubles(conn: &Conn) -> QueryResult<Troubles> {
    let query = sql("select (select count(*) from (select from bustia.dead_letters limit $1) t) as dead_letters,
                            (select count(*) from (select from bustia.dead_letters where parked_at > now() - interval '24 hours' limit $1) t) as new_dead_letters,
                            (select count(*) from (select from bustia.outbox where next_attempt_at is null limit $1) t) as exhausted_events,
                            exists (select from bustia.media where token_refused) as graph_token_refused,
                            (select max(occurred_at) is not null from bustia.message_rows) as has_messages");
    query.bind(COUNT_UP_TO).records(conn).await?.pop().ok_or(diesel::NotFound)
}

/// Over the outbound messages among the latest [`FUNNEL_SAMPLE`]. A later status implies the earlier ones.
pub async fn funnel(conn: &Conn) -> QueryResult<Funnel> {
    let query = sql("with latest as (select direction, status, error_code, errors from bustia.message_rows order by occurred_at desc limit $1),
                          outbound as (select * from latest where direction = 'outbound' and status is not null)
                     select count(*) as outbound,
                            count(*) filter (where status <> 'failed') as sent,
                            count(*) filter (where status in ('delivered', 'read', 'played')) as delivered,
                            count(*) filter (where status in ('read', 'played')) as read,
                            count(*) filter (where status = 'failed') as failed,
                            array(select json_build_array(error_code, min(errors)::json #>> '{0,title}', count(*)) from outbound
                                  where status = 'failed' group by error_code order by count(*) desc, error_code limit 5) as failures
                     from outbound");
    query.bind(FUNNEL_SAMPLE).records(conn).await?.pop().ok_or(diesel::NotFound)
}

pub async fn account_notices(conn: &Conn, limit: i64) -> QueryResult<Vec<AccountNotice>> {
    sql("select field, kind, last_seen_at, payload from bustia.notices where about_account order by last_seen_at desc limit $1")
        .bind(limit)
        .records(conn)
        .await
}
