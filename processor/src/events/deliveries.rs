//! Attempts on the events in the outbox: choosing, beginning and settling them.

use std::time::Duration;

use chrono::{DateTime, Utc};
use diesel::prelude::*;
use diesel::sql_types::{BigInt, Integer, Nullable, Timestamptz};
use diesel_async::RunQueryDsl;

use crate::postgres::Conn;
use crate::postgres::schema::outbox;
use crate::postgres::statement::statement;
use crate::queue::claims::Claim;

/// How many events of each kind a probe looks through for one that is first of its key.
const PROBE_CANDIDATES: i64 = 200;

#[derive(QueryableByName)]
#[diesel(table_name = outbox)]
pub struct Chosen {
    id: i64,
    #[diesel(sql_type = Integer)]
    pub bytes: i32,
}

/// Of a destination's limit on requests at once, by all processors.
#[derive(QueryableByName)]
pub struct SlotsInUse {
    #[diesel(sql_type = BigInt)]
    pub by_all: i64,
    #[diesel(sql_type = BigInt)]
    pub by_bulk: i64,
}

#[derive(QueryableByName)]
#[diesel(table_name = outbox)]
pub struct Delivery {
    pub id: i64,
    #[diesel(sql_type = BigInt)]
    claim: i64,
    pub attempts: i32,
    pub event_id: String,
    #[diesel(sql_type = BigInt)]
    pub sequence: i64,
    pub payload: String,
    /// These two are set for a forwarded webhook.
    pub body: Option<Vec<u8>>,
    pub signature: Option<String>,
    /// Set for a probe that comes before the event's time. It is not counted, and a failure keeps that time.
    #[diesel(sql_type = Nullable<Timestamptz>)]
    pub early_for: Option<DateTime<Utc>>,
}

pub struct Failed {
    pub error: String,
    /// None once attempts are exhausted.
    pub retry_in: Option<Duration>,
    /// The destination asked not to be called, so the attempt is not counted.
    pub is_excused: bool,
}

/// Events from later webhooks than this wait for it, though for no longer than `patience`.
#[derive(Clone, Copy)]
pub struct Awaited {
    pub stream_seq: i64,
    pub patience: Duration,
}

/// For this and all that follow, the caller holds the destination's lock.
pub async fn slots_in_use(mut conn: &Conn, destination: &str) -> QueryResult<SlotsInUse> {
    statement!("slots_in_use").bind("destination", destination).get_result(&mut conn).await
}

pub async fn choose(
    mut conn: &Conn,
    destination: &str,
    in_bulk: bool,
    limit: usize,
    awaited: Awaited,
) -> QueryResult<Vec<Chosen>> {
    if limit == 0 {
        return Ok(Vec::new());
    }
    statement!("choose_events")
        .bind("destination", destination)
        .bind("in_bulk", in_bulk)
        .bind("limit", limit as i64)
        .bind("first_awaited", awaited.stream_seq)
        .bind("patience", awaited.patience.as_secs_f64())
        .load(&mut conn)
        .await
}

pub async fn choose_probe(
    mut conn: &Conn,
    destination: &str,
    awaited: Awaited,
    may_be_early: bool,
) -> QueryResult<Vec<Chosen>> {
    statement!("choose_probe")
        .bind("destination", destination)
        .bind("candidates", PROBE_CANDIDATES)
        .bind("may_be_early", may_be_early)
        .bind("first_awaited", awaited.stream_seq)
        .bind("patience", awaited.patience.as_secs_f64())
        .load(&mut conn)
        .await
}

pub async fn begin(
    mut conn: &Conn,
    destination: &str,
    chosen: Vec<Chosen>,
    claim: Claim,
    slots: usize,
) -> QueryResult<Vec<Delivery>> {
    if chosen.is_empty() {
        return Ok(Vec::new());
    }
    statement!("begin_events")
        .bind("destination", destination)
        .column("ids", chosen, |event| event.id)
        .bind("claim", claim.number)
        .bind("slots", slots as i32)
        .bind("seconds", claim.length.as_secs_f64())
        .load(&mut conn)
        .await
}

/// Takes back attempts that were begun, and never made.
pub async fn hand_back(conn: &Conn, unposted: &[&Delivery]) -> QueryResult<()> {
    if unposted.is_empty() {
        return Ok(());
    }
    let handing = statement!("hand_back_events").column("id", unposted, |delivery| delivery.id);
    handing.column("claim", unposted, |delivery| delivery.claim).run(conn).await
}

/// Each attempt comes with its failure, if it failed.
pub async fn settle(mut conn: &Conn, ended: &[(&Delivery, Option<&Failed>)]) -> QueryResult<usize> {
    statement!("settle_events")
        .column("id", ended, |(delivery, _)| delivery.id)
        .column("claim", ended, |(delivery, _)| delivery.claim)
        .column("error", ended, |(_, failed)| Some((*failed)?.error.as_str()))
        .column("wait", ended, |(_, failed)| Some((*failed)?.retry_in?.as_secs_f64()))
        .column("early_for", ended, |(delivery, _)| delivery.early_for)
        .column("is_excused", ended, |(delivery, failed)| {
            delivery.early_for.is_none() && failed.is_some_and(|failed| failed.is_excused)
        })
        .execute(&mut conn)
        .await
}
