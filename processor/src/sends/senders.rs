//! How each business number stands: its pace, and whether it is paused. All processors share this.

use chrono::{DateTime, Utc};
use diesel::prelude::*;
use diesel::sql_types::{self, BigInt, Bool, Nullable, Timestamptz};
use diesel_async::RunQueryDsl;
use serde::{Deserialize, Serialize};

use crate::postgres::Conn;
use crate::postgres::schema::senders;
use crate::postgres::statement::statement;
use crate::postgres::types::Json;
use crate::queue::claims::DEPTH_COUNTED;

#[derive(QueryableByName)]
#[diesel(table_name = senders)]
pub struct Load {
    pub phone_number_id: String,
    #[diesel(sql_type = BigInt)]
    pub recent_calls: i64,
    #[diesel(sql_type = BigInt)]
    pub recent_inbound: i64,
    #[diesel(sql_type = Bool)]
    pub is_troubled: bool,
    #[diesel(sql_type = Bool)]
    pub is_paused: bool,
    pub slowed_to: Option<i32>,
    #[diesel(sql_type = Bool)]
    pub holds_paid: bool,
    #[diesel(sql_type = Bool)]
    pub may_probe_paid: bool,
}

pub struct Trouble<'a> {
    pub phone_number_id: &'a str,
    pub reason: &'a str,
    pub needs_operator: bool,
    pub only_paid: bool,
    pub came_in_status: bool,
    pub probe_seconds: i32,
    pub slowed_to: Option<i32>,
}

#[derive(QueryableByName, Serialize)]
pub struct SendingState {
    #[diesel(sql_type = Bool)]
    #[serde(skip)]
    pub has_any: bool,
    #[diesel(sql_type = BigInt)]
    pub waiting: i64,
    #[diesel(sql_type = Nullable<Timestamptz>)]
    pub oldest: Option<DateTime<Utc>>,
    /// When a processor last looked for sends.
    #[diesel(sql_type = Timestamptz)]
    pub looked_at: DateTime<Utc>,
    #[diesel(sql_type = sql_types::Json)]
    pub paused: Json<Vec<Paused>>,
    #[diesel(sql_type = sql_types::Json)]
    pub failing: Json<Vec<Failing>>,
}

/// A number most of whose recent sends have failed.
#[derive(Deserialize, Serialize)]
pub struct Failing {
    pub phone_number_id: String,
    pub ended: i64,
    pub failed: i64,
    /// The commonest.
    pub reason: Option<String>,
}

#[derive(Deserialize, Serialize)]
pub struct Paused {
    pub phone_number_id: String,
    pub reason: String,
    pub needs_operator: bool,
    pub only_paid: bool,
    pub since: DateTime<Utc>,
}

pub async fn loads(mut conn: &Conn) -> QueryResult<Vec<Load>> {
    statement!("resume_senders").execute(&mut conn).await?;
    statement!("sender_loads").load(&mut conn).await
}

/// The next probe waits its turn, whatever becomes of this one.
pub async fn note_probe(conn: &Conn, number: &str, only_paid: bool) -> QueryResult<()> {
    statement!("note_probe").bind("number", number).bind("only_paid", only_paid).run(conn).await
}

/// Each number's gravest trouble of each kind counts.
pub async fn pause(mut conn: &Conn, mut troubles: Vec<Trouble<'_>>) -> QueryResult<()> {
    troubles.sort_by_key(|trouble| (trouble.phone_number_id, trouble.only_paid, !trouble.needs_operator));
    troubles.dedup_by_key(|trouble| (trouble.phone_number_id, trouble.only_paid));
    for trouble in troubles {
        statement!("pause_sender")
            .bind("number", trouble.phone_number_id)
            .bind("reason", trouble.reason)
            .bind("needs_operator", trouble.needs_operator)
            .bind("only_paid", trouble.only_paid)
            .bind("came_in_status", trouble.came_in_status)
            .bind("seconds", trouble.probe_seconds)
            .bind("slowed_to", trouble.slowed_to)
            .execute(&mut conn)
            .await?;
    }
    Ok(())
}

pub async fn state(mut conn: &Conn) -> QueryResult<SendingState> {
    statement!("sending_state").bind("counted", DEPTH_COUNTED).get_result(&mut conn).await
}
