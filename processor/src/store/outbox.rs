//! Events waiting for delivery. They are written in the transaction that caused them.

use std::collections::HashSet;
use std::time::Duration;

use chrono::{DateTime, Utc};
use diesel::dsl::now;
use diesel::pg::Pg;
use diesel::prelude::*;
use diesel::sql_types::{BigInt, Bool};
use diesel_async::RunQueryDsl;
use serde::Serialize;

use super::Conn;
use super::claims::{Claim, DEPTH_COUNTED, Depth, WAKE_CHANNEL};
use super::schema::outbox;
use super::statement::statement;
use crate::domain::event::EventType;
use crate::domain::party::{Key, PersonId};

/// An event, written out once for all destinations.
pub struct Outgoing<'a> {
    pub id: String,
    pub kind: EventType,
    pub payload: String,
    /// These three say whom it concerns: for its order, and for export and erasure.
    pub lead_id: Option<PersonId>,
    pub party: Option<&'a Key>,
    pub wamid: Option<&'a str>,
}

#[derive(QueryableByName)]
#[diesel(table_name = outbox)]
pub struct Delivery {
    id: i64,
    #[diesel(sql_type = BigInt)]
    claim: i64,
    pub attempts: i32,
    pub event_id: String,
    pub payload: String,
}

pub struct Failed {
    pub error: String,
    /// None once attempts are exhausted.
    pub retry_in: Option<Duration>,
}

#[derive(Queryable, Selectable, Serialize)]
#[diesel(table_name = outbox)]
pub struct Exhausted {
    pub id: i64,
    pub destination: String,
    pub r#type: String,
    pub created_at: DateTime<Utc>,
    pub attempts: i32,
    pub last_error: Option<String>,
}

impl Outgoing<'_> {
    fn order_key(&self) -> String {
        let person = self.lead_id.map(|id| id.to_string()).or_else(|| self.party.map(|key| key.0.clone()));
        person.unwrap_or_else(|| self.wamid.unwrap_or(&self.id).to_owned())
    }
}

pub async fn add(mut conn: &Conn, events: &[Outgoing<'_>]) -> QueryResult<usize> {
    if events.is_empty() {
        return Ok(0);
    }
    let is_urgent = |event: &&Outgoing| event.kind != EventType::MessageStatusChanged;
    let urgent: HashSet<_> = events.iter().filter(is_urgent).map(Outgoing::order_key).collect();
    statement!("add_events")
        .column("event_id", events, |event| event.id.as_str())
        .column("type", events, |event| event.kind.name())
        .column("is_bulk", events, |event| !urgent.contains(&event.order_key()))
        .column("order_key", events, Outgoing::order_key)
        .column("lead_id", events, |event| event.lead_id)
        .column("wamid", events, |event| event.wamid)
        .column("party", events, |event| event.party)
        .column("payload", events, |event| event.payload.as_str())
        .bind("channel", WAKE_CHANNEL)
        .execute(&mut conn)
        .await
}

pub async fn claim(
    mut conn: &Conn,
    destination: &str,
    is_bulk: bool,
    claim: Claim,
    limit: i64,
) -> QueryResult<Vec<Delivery>> {
    let claiming = statement!("claim_events")
        .bind("destination", destination)
        .bind("is_bulk", is_bulk)
        .bind("claim", claim.number)
        .bind("seconds", claim.length.as_secs_f64())
        .bind("limit", limit);
    let mut claimed: Vec<Delivery> = claiming.load(&mut conn).await?;
    claimed.sort_by_key(|delivery| delivery.id);
    Ok(claimed)
}

pub async fn settle(mut conn: &Conn, outcomes: &[(Delivery, Result<(), Failed>)]) -> QueryResult<usize> {
    statement!("settle_events")
        .column("id", outcomes, |(delivery, _)| delivery.id)
        .column("claim", outcomes, |(delivery, _)| delivery.claim)
        .column("error", outcomes, |(_, outcome)| Some(outcome.as_ref().err()?.error.as_str()))
        .column("wait", outcomes, |(_, outcome)| Some(outcome.as_ref().err()?.retry_in?.as_secs_f64()))
        .execute(&mut conn)
        .await
}

pub async fn depth(mut conn: &Conn) -> QueryResult<Depth> {
    let waiting = outbox::table.filter(outbox::next_attempt_at.is_not_null());
    let count = waiting.select(true.into_sql::<Bool>()).limit(DEPTH_COUNTED).execute(&mut conn).await?;
    let oldest = waiting.order(outbox::id).select(outbox::created_at).first(&mut conn).await.optional()?;
    Ok(Depth { waiting: count as i64, oldest })
}

pub async fn exhausted(
    mut conn: &Conn,
    destination: Option<&str>,
    limit: i64,
) -> QueryResult<Vec<Exhausted>> {
    let latest = outbox::table.filter(is_exhausted(destination)).order(outbox::id.desc()).limit(limit);
    latest.select(Exhausted::as_select()).load(&mut conn).await
}

pub async fn retry_exhausted(mut conn: &Conn, destination: Option<&str>) -> QueryResult<usize> {
    let afresh = (outbox::attempts.eq(0), outbox::next_attempt_at.eq(now));
    diesel::update(outbox::table.filter(is_exhausted(destination))).set(afresh).execute(&mut conn).await
}

pub async fn discard_exhausted(mut conn: &Conn, destination: Option<&str>) -> QueryResult<usize> {
    diesel::delete(outbox::table.filter(is_exhausted(destination))).execute(&mut conn).await
}

fn is_exhausted(
    destination: Option<&str>,
) -> Box<dyn BoxableExpression<outbox::table, Pg, SqlType = Bool> + '_> {
    match destination {
        Some(name) => Box::new(outbox::next_attempt_at.is_null().and(outbox::destination.eq(name))),
        None => Box::new(outbox::next_attempt_at.is_null()),
    }
}
