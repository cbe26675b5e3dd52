//! Sends, as callers and ingest see them. `calls.rs` has the processors' side.

use std::collections::HashMap;

use bustia_rules::party::{Key, PersonId};
use bustia_rules::send::{SendInfo, State};
use chrono::{TimeDelta, Utc};
use diesel::dsl::count_star;
use diesel::prelude::*;
use diesel_async::RunQueryDsl;
use serde_json::Value;

use crate::postgres::Conn;
use crate::postgres::schema::{send_rows, sends};
use crate::postgres::wake;

/// By id, for those that have a request.
pub async fn request_digests(mut conn: &Conn, ids: Vec<&str>) -> QueryResult<HashMap<String, Vec<u8>>> {
    use send_rows::{id, request_digest, table};
    let requested = table.filter(id.eq_any(ids)).filter(request_digest.is_not_null());
    Ok(requested.select((id, request_digest.assume_not_null())).load(&mut conn).await?.into_iter().collect())
}

pub async fn shown(mut conn: &Conn, ids: Vec<&str>) -> QueryResult<Vec<SendInfo>> {
    use sends::*;
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    let columns = (
        id.assume_not_null(),
        state.assume_not_null(),
        lead_id,
        recipient,
        phone_number_id,
        content,
        wamid,
        error_code,
        reason,
        created_at.assume_not_null(),
        expires_at,
        called_at,
        author,
    );
    let mut found: Vec<SendInfo> = table.filter(id.eq_any(ids)).select(columns).load(&mut conn).await?;
    // Asked for this order, a plan made while there were few sends would read them all by time.
    found.sort_by_key(|send| send.created_at);
    Ok(found)
}

/// The latest of a person's sends that made no message.
pub async fn without_message(
    mut conn: &Conn,
    lead: Option<PersonId>,
    keys: &[Key],
    limit: i64,
) -> QueryResult<Vec<SendInfo>> {
    use send_rows::{created_at, id, lead_id, party, table, wamid};
    let theirs = table.filter(lead_id.eq(lead).or(party.eq_any(keys))).filter(wamid.is_null());
    let ids: Vec<String> = theirs.order(created_at.desc()).limit(limit).select(id).load(&mut conn).await?;
    shown(conn, ids.iter().map(String::as_str).collect()).await
}

/// Replaces the content for good with its masked form; or, with None, shows it as it is after all.
pub async fn set_masked(mut conn: &Conn, id: &str, masked: Option<&Value>) -> QueryResult<usize> {
    let change = (send_rows::shown_content.eq(masked), masked.map(|masked| send_rows::content.eq(masked)));
    diesel::update(send_rows::table.find(id)).set(change).execute(&mut conn).await
}

/// Does nothing unless it is queued and no processor has begun on it.
pub async fn cancel(mut conn: &Conn, id: &str) -> QueryResult<()> {
    use send_rows::{claim, needs_follow_up, state, table};
    let waiting = table.find(id).filter(state.eq(State::Queued.name())).filter(claim.is_null());
    diesel::update(waiting)
        .set((state.eq(State::Cancelled.name()), needs_follow_up.eq(true)))
        .execute(&mut conn)
        .await?;
    // The recipient's next send may be due now.
    wake::processors(conn).await
}

/// How many of the last day's are in each state.
pub async fn of_last_day(mut conn: &Conn) -> QueryResult<Vec<(String, i64)>> {
    use send_rows::{created_at, state, table};
    let recent = table.filter(created_at.gt(Utc::now() - TimeDelta::days(1)));
    recent.group_by(state).order(state).select((state, count_star())).load(&mut conn).await
}
