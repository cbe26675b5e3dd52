//! Events waiting for delivery. They are written in the transaction that caused them.

use std::time::Duration;

use chrono::{DateTime, Utc};
use diesel::QueryResult;
use serde::{Deserialize, Serialize};

use super::Conn;
use super::sql::sql;
use crate::domain::event::{Event, EventType};

pub struct Claimed {
    pub id: i64,
    pub event_id: String,
    pub payload: String,
    pub attempts: i32,
}

#[derive(Deserialize, Serialize)]
pub struct Exhausted {
    pub id: i64,
    pub destination: String,
    pub r#type: String,
    pub created_at: DateTime<Utc>,
    pub attempts: i32,
    pub last_error: Option<String>,
}

/// Adds a row for each destination that wants each event, with the lead and the message as they now stand.
pub async fn add(conn: &Conn, events: &[Event<'_>]) -> QueryResult<usize> {
    if events.is_empty() {
        return Ok(0);
    }
    sql("with event as materialized (
             select e.*, 'evt_' || replace(gen_random_uuid()::text, '-', '') as id,
                    (select to_jsonb(m) from bustia.messages m where m.wamid = e.wamid) as message
             from unnest($1, $2, $3, $4, $5, $6, $7, $8) e (type, is_bulk, at, lead_id, wamid, is_amendment, party, extra))
         insert into bustia.outbox (event_id, destination, type, is_bulk, lead_id, wamid, party, payload)
         select e.id, d.name, e.type, e.is_bulk, l.id, e.wamid, e.party, jsonb_build_object(
                    'id', e.id, 'type', e.type, 'timestamp', e.at,
                    'data', jsonb_build_object('lead', to_jsonb(l) - array['pinned', 'revision', 'erased_at'])
                            || case when e.is_amendment then jsonb_build_object('change', e.message, 'message',
                                        (select to_jsonb(t) from bustia.messages t where t.wamid = e.message ->> 'reply_to'))
                                    when e.message is not null then jsonb_build_object('message', e.message)
                                    else '{}' end
                            || coalesce(e.extra::jsonb, '{}'))::text
         from event e
         join bustia.destinations d on e.type = any(d.types)
         left join bustia.leads l on l.id = coalesce(e.lead_id, (e.message ->> 'lead_id')::bigint)")
    .column(events, |event| event.kind.name())
    .column(events, |event| event.kind == EventType::MessageStatusChanged)
    .column(events, |event| event.at)
    .column(events, |event| event.lead_id)
    .column(events, |event| event.wamid)
    .column(events, |event| event.is_amendment)
    .column(events, |event| event.party)
    .column(events, |event| event.extra.as_ref().map(ToString::to_string))
    .execute(conn)
    .await
}

/// Leases due rows by moving their time forward. If the worker dies they come due again by themselves.
pub async fn claim(
    conn: &Conn,
    destination: &str,
    is_bulk: bool,
    limit: i64,
    lease: Duration,
) -> QueryResult<Vec<Claimed>> {
    let rows: Vec<((i64, i32), (String, String))> = sql(
        "update bustia.outbox set attempts = attempts + 1, next_attempt_at = now() + make_interval(secs => $4)
         where id = any(array(select id from bustia.outbox where destination = $1 and is_bulk = $2 and next_attempt_at <= now()
                              order by next_attempt_at, id limit $3 for update skip locked))
         returning id, attempts, event_id, payload",
    )
    .bind(destination)
    .bind(is_bulk)
    .bind(limit)
    .bind(lease.as_secs_f64())
    .load(conn)
    .await?;
    let mut claimed: Vec<_> = rows
        .into_iter()
        .map(|((id, attempts), (event_id, payload))| Claimed { id, event_id, payload, attempts })
        .collect();
    claimed.sort_by_key(|row| row.id);
    Ok(claimed)
}

pub async fn remove(conn: &Conn, ids: Vec<i64>) -> QueryResult<usize> {
    sql("delete from bustia.outbox where id = any($1)").bind(ids).execute(conn).await
}

/// With no `retry_in`, the delivery is exhausted.
pub async fn postpone(conn: &Conn, id: i64, error: &str, retry_in: Option<Duration>) -> QueryResult<usize> {
    sql("update bustia.outbox set last_error = $2, next_attempt_at = now() + make_interval(secs => $3) where id = $1")
        .bind(id)
        .bind(error)
        .bind(retry_in.map(|wait| wait.as_secs_f64()))
        .execute(conn)
        .await
}

pub async fn exhausted(conn: &Conn, destination: Option<&str>, limit: i64) -> QueryResult<Vec<Exhausted>> {
    sql("select id, destination, type, created_at, attempts, last_error from bustia.outbox
         where next_attempt_at is null and destination = coalesce($1, destination) order by id desc limit $2")
    .bind(destination)
    .bind(limit)
    .records(conn)
    .await
}

pub async fn retry_exhausted(conn: &Conn, destination: Option<&str>) -> QueryResult<usize> {
    sql("update bustia.outbox set attempts = 0, next_attempt_at = now()
         where next_attempt_at is null and destination = coalesce($1, destination)")
    .bind(destination)
    .execute(conn)
    .await
}

pub async fn discard_exhausted(conn: &Conn, destination: Option<&str>) -> QueryResult<usize> {
    sql("delete from bustia.outbox where next_attempt_at is null and destination = coalesce($1, destination)")
        .bind(destination)
        .execute(conn)
        .await
}
