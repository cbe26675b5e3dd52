//! The latest check of the set-up at Meta, and whose turn the next is.

use bustia_rules::finding::Finding;
use chrono::{DateTime, TimeDelta, Utc};
use diesel::dsl::now;
use diesel::prelude::*;
use diesel_async::RunQueryDsl;
use serde::Serialize;

use crate::postgres::Conn;
use crate::postgres::schema::meta_check::{checked_at, due_at, findings, table};
use crate::postgres::types::Json;

/// An older one is from before the check was turned off.
const COUNTS_FOR: TimeDelta = TimeDelta::minutes(15);

#[derive(Queryable, Serialize)]
pub struct MetaCheck {
    pub checked_at: DateTime<Utc>,
    pub findings: Json<Vec<Finding>>,
}

pub async fn latest(mut conn: &Conn) -> QueryResult<Option<MetaCheck>> {
    let recent = table.filter(checked_at.gt(Utc::now() - COUNTS_FOR));
    recent.select((checked_at.assume_not_null(), findings)).get_result(&mut conn).await.optional()
}

pub async fn next_due(mut conn: &Conn) -> QueryResult<DateTime<Utc>> {
    table.select(due_at).get_result(&mut conn).await
}

/// True for the one caller whose turn it is.
pub async fn take_turn(mut conn: &Conn, next_in: TimeDelta) -> QueryResult<bool> {
    let taking = diesel::update(table.filter(due_at.le(Utc::now()))).set(due_at.eq(Utc::now() + next_in));
    Ok(taking.execute(&mut conn).await? > 0)
}

pub async fn put_off(mut conn: &Conn, by: TimeDelta) -> QueryResult<usize> {
    diesel::update(table).set(due_at.eq(Utc::now() + by)).execute(&mut conn).await
}

pub async fn save(mut conn: &Conn, found: &[Finding]) -> QueryResult<usize> {
    diesel::update(table)
        .set((checked_at.eq(now), findings.eq(serde_json::json!(found))))
        .execute(&mut conn)
        .await
}
