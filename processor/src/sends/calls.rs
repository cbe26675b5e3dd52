//! Claiming sends, and recording how each call ended.

use std::time::Duration;

use bustia_rules::party::{Key, PersonId};
use bustia_rules::send::State;
use bustia_rules::time::Time;
use chrono::{DateTime, TimeDelta, Utc};
use diesel::dsl::{exists, now};
use diesel::prelude::*;
use diesel::sql_types::{Array, Bool, Jsonb, Nullable, Text};
use diesel_async::RunQueryDsl;
use serde_json::Value;

use crate::people::identities::ERASED;
use crate::postgres::functions::set_config;
use crate::postgres::locks::Lock;
use crate::postgres::schema::{send_rows, senders};
use crate::postgres::statement::statement;
use crate::postgres::{Conn, in_order};
use crate::queue::claims::Claim;

#[derive(QueryableByName)]
#[diesel(table_name = send_rows)]
pub struct Claimed {
    pub id: String,
    pub calls: i32,
    pub lead_id: Option<PersonId>,
    #[diesel(sql_type = Text)]
    pub recipient: String,
    #[diesel(sql_type = Text)]
    pub phone_number_id: String,
    #[diesel(sql_type = Jsonb)]
    pub content: Value,
    /// Of the last call, if Meta refused it.
    pub error_code: Option<i32>,
}

/// Which sends a claim takes.
#[derive(Clone, Copy)]
pub struct Wanted<'a> {
    pub number: &'a str,
    pub price: Price,
    /// Whether a login code that someone may still be waiting for will do.
    pub with_fresh_codes: bool,
    pub limit: i64,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Price {
    Any,
    Free,
    Paid,
}

#[derive(QueryableByName)]
pub struct Recipient {
    /// The send's.
    #[diesel(sql_type = Text)]
    pub id: String,
    #[diesel(sql_type = Bool)]
    pub has_lead: bool,
    #[diesel(sql_type = Nullable<Text>)]
    pub phone: Option<String>,
    #[diesel(sql_type = Array<Text>)]
    pub held: Vec<Key>,
    #[diesel(sql_type = Bool)]
    pub is_window_open: bool,
    #[diesel(sql_type = Bool)]
    pub is_opted_out: bool,
}

pub struct Settlement<'a> {
    pub id: &'a str,
    pub claim: i64,
    pub state: State,
    pub recipient: Option<&'a str>,
    pub wamid: Option<&'a str>,
    pub wa_id: Option<&'a str>,
    pub error_code: Option<i32>,
    pub reason: Option<&'a str>,
    /// None if Meta was not called.
    pub called_ago: Option<Duration>,
    /// Before it is tried again.
    pub wait: Duration,
    /// How long the recipient's next send waits for a status of this one.
    pub hold: Option<Duration>,
    /// Meta has shown that it charges for this one.
    pub is_paid: bool,
}

/// A send whose message has yet to be recorded, or whose state to be announced.
#[derive(QueryableByName)]
#[diesel(table_name = send_rows)]
pub struct Ended {
    pub id: String,
    pub state: String,
    pub told_state: Option<String>,
    pub recipient: Option<String>,
    pub party: Option<Key>,
    pub phone_number_id: Option<String>,
    pub content: Option<Value>,
    pub wamid: Option<String>,
    pub wa_id: Option<String>,
    pub error_code: Option<i32>,
    pub reason: Option<String>,
    pub has_status: bool,
    pub calls: i32,
    #[diesel(column_name = created_at)]
    pub sent_at: DateTime<Utc>,
}

/// One statement, since it is all that an idle processor asks.
pub async fn has_work(mut conn: &Conn) -> QueryResult<bool> {
    use send_rows::{claim, needs_follow_up, state, table};
    let queued = exists(table.filter(state.eq(diesel::dsl::sql::<Text>("'queued'"))));
    let probed =
        exists(senders::table.filter(senders::trouble.is_not_null()).filter(senders::paused_until.gt(now)));
    let open = queued
        .or(probed)
        .or(exists(table.filter(claim.is_not_null())))
        .or(exists(table.filter(needs_follow_up)));
    diesel::select(open).get_result(&mut conn).await
}

/// Makes the rest of the transaction look rows up by key, however long or short the table was when last analysed.
pub async fn begin(conn: &Conn) -> QueryResult<()> {
    let by_key = diesel::select((
        set_config("plan_cache_mode", "force_generic_plan", true),
        set_config("enable_hashjoin", "off", true),
        set_config("enable_mergejoin", "off", true),
    ));
    in_order!(async { by_key.execute(&mut { conn }).await }, Lock::Erasure.share_until_commit(conn)).map(drop)
}

/// Those that have expired, and those whose processor has gone. It also notes that a processor has looked.
pub async fn end_overdue(mut conn: &Conn) -> QueryResult<usize> {
    statement!("end_overdue_sends").execute(&mut conn).await
}

/// The caller holds [`Lock::Sending`].
pub async fn claim(mut conn: &Conn, wanted: Wanted<'_>, claim: Claim) -> QueryResult<Vec<Claimed>> {
    // Sorting a whole campaign to take its first few would be slow, and looks cheap while the table was last seen empty.
    diesel::select(set_config("enable_sort", "off", true)).execute(&mut conn).await?;
    statement!("claim_sends")
        .bind("number", wanted.number)
        .bind("limit", wanted.limit)
        .bind("least_paid", wanted.price == Price::Paid)
        .bind("most_paid", wanted.price != Price::Free)
        .bind("with_fresh_codes", wanted.with_fresh_codes)
        .bind("claim", claim.number)
        .bind("seconds", claim.length.as_secs_f64())
        .load(&mut conn)
        .await
}

pub async fn recipients(mut conn: &Conn, sends: &[Claimed]) -> QueryResult<Vec<Recipient>> {
    let standings = statement!("send_standings").column("id", sends, |send| send.id.as_str());
    standings.bind("end", Time::END).bind("erased", ERASED).load(&mut conn).await
}

pub async fn settle(mut conn: &Conn, ended: &[Settlement<'_>]) -> QueryResult<usize> {
    statement!("settle_sends")
        .column("id", ended, |one| one.id)
        .column("claim", ended, |one| one.claim)
        .column("state", ended, |one| one.state.name())
        .column("recipient", ended, |one| one.recipient)
        .column("wamid", ended, |one| one.wamid)
        .column("wa_id", ended, |one| one.wa_id)
        .column("error_code", ended, |one| one.error_code)
        .column("reason", ended, |one| one.reason)
        .column("called_ago", ended, |one| one.called_ago.as_ref().map(Duration::as_secs_f64))
        .column("wait", ended, |one| one.wait.as_secs_f64())
        .column("is_paid", ended, |one| one.is_paid)
        .column("hold", ended, |one| one.hold.as_ref().map(Duration::as_secs_f64))
        .execute(&mut conn)
        .await
}

/// The id, the number and the content of each that is due.
pub async fn to_follow_up(
    mut conn: &Conn,
    limit: i64,
) -> QueryResult<Vec<(String, Option<String>, Option<Value>)>> {
    use send_rows::{content, due_at, id, needs_follow_up, phone_number_id, table};
    let due = table.filter(needs_follow_up).filter(due_at.le(now)).order(due_at).limit(limit);
    due.select((id, phone_number_id, content)).load(&mut conn).await
}

pub async fn take_follow_ups(mut conn: &Conn, ids: Vec<&str>) -> QueryResult<Vec<Ended>> {
    statement!("take_follow_ups").bind("id", ids).load(&mut conn).await
}

pub async fn postpone_follow_up(mut conn: &Conn, id: &str, by: TimeDelta) -> QueryResult<usize> {
    diesel::update(send_rows::table.find(id))
        .set(send_rows::due_at.eq(Utc::now() + by))
        .execute(&mut conn)
        .await
}

/// For one that a status has put back in the queue.
pub async fn wait_after_status(conn: &Conn, id: &str, wait: Duration, is_paid: bool) -> QueryResult<()> {
    statement!("wait_after_status")
        .bind("id", id)
        .bind("seconds", wait.as_secs_f64())
        .bind("is_paid", is_paid)
        .run(conn)
        .await
}
