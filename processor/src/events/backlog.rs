//! The events that a destination has not yet taken: those that wait, and those that are out of attempts.

use chrono::{DateTime, Utc};
use diesel::dsl::now;
use diesel::pg::Pg;
use diesel::prelude::*;
use diesel::sql_types::Bool;
use diesel_async::RunQueryDsl;
use serde::Serialize;

use crate::postgres::Conn;
use crate::postgres::schema::outbox;
use crate::postgres::statement::statement;
use crate::queue::claims::{DEPTH_COUNTED, Depth};
use diesel::dsl::sql;
use diesel::sql_types::BigInt;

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

/// Returns how many were waiting for a later attempt.
pub async fn hurry(mut conn: &Conn, destination: &str) -> QueryResult<usize> {
    statement!("hurry_events").bind("destination", destination).execute(&mut conn).await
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
    let afresh =
        (outbox::attempts.eq(0), outbox::next_attempt_at.eq(now), outbox::place.eq(sql::<BigInt>("default")));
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
