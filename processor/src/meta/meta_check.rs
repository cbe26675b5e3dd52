//! The latest check of the set-up at Meta, and whose turn the next is.

use bustia_rules::finding::Finding;
use chrono::{DateTime, TimeDelta, Utc};
use diesel::dsl::now;
use diesel::prelude::*;
use diesel_async::RunQueryDsl;
use serde::Serialize;

use crate::postgres::Conn;
use crate::postgres::schema::meta_check::{
    accounts_due_at, checked_at, due_at, findings, of_accounts, table,
};
use crate::postgres::types::Json;

/// An older one is from before the check was turned off.
const COUNTS_FOR: TimeDelta = TimeDelta::minutes(15);

#[derive(Serialize)]
pub struct MetaCheck {
    pub checked_at: DateTime<Utc>,
    pub findings: Json<Vec<Finding>>,
}

/// The two parts of the check, each as it was last made.
#[derive(Queryable)]
pub struct Parts {
    checked_at: Option<DateTime<Utc>>,
    pub of_app: Json<Vec<Finding>>,
    pub of_accounts: Json<Vec<Finding>>,
    pub accounts_due_at: DateTime<Utc>,
}

pub async fn parts(mut conn: &Conn) -> QueryResult<Parts> {
    table.select((checked_at, findings, of_accounts, accounts_due_at)).get_result(&mut conn).await
}

pub async fn latest(conn: &Conn) -> QueryResult<Option<MetaCheck>> {
    let parts = parts(conn).await?;
    let recent = parts.checked_at.filter(|at| *at > Utc::now() - COUNTS_FOR);
    Ok(recent.map(|at| MetaCheck {
        checked_at: at,
        findings: Json([parts.of_app.0, parts.of_accounts.0].concat()),
    }))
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

pub async fn save_accounts(mut conn: &Conn, found: &[Finding], next_in: TimeDelta) -> QueryResult<usize> {
    diesel::update(table)
        .set((of_accounts.eq(serde_json::json!(found)), accounts_due_at.eq(Utc::now() + next_in)))
        .execute(&mut conn)
        .await
}

pub async fn save_app(mut conn: &Conn, found: &[Finding]) -> QueryResult<usize> {
    diesel::update(table)
        .set((checked_at.eq(now), findings.eq(serde_json::json!(found))))
        .execute(&mut conn)
        .await
}
