//! The database's place in the journal of calls, and what follows when the two disagree.

use bustia_rules::send::State;
use chrono::{TimeDelta, Utc};
use diesel::dsl::now;
use diesel::prelude::*;
use diesel_async::RunQueryDsl;

use crate::postgres::Conn;
use crate::postgres::schema::{send_journal, send_rows};
use crate::postgres::statement::statement;

/// So that looking for sends is not always a write.
const NOTED_EVERY: TimeDelta = TimeDelta::seconds(5);
const RESTORED: &str = "the database was restored, or copied, and Meta may have taken it since";

#[derive(AsChangeset, Queryable, Selectable, PartialEq)]
#[diesel(table_name = send_journal)]
pub struct Place {
    pub stream: String,
    pub next_seq: i64,
    pub origin: String,
}

pub async fn place(mut conn: &Conn) -> QueryResult<Place> {
    send_journal::table.select(Place::as_select()).get_result(&mut conn).await
}

pub async fn advance(mut conn: &Conn, from: &Place, to: &Place) -> QueryResult<usize> {
    let noted_before =
        if from == to { Utc::now() - NOTED_EVERY } else { bustia_rules::time::Time::END.utc() };
    let stale = send_journal::table.filter(send_journal::read_at.lt(noted_before));
    diesel::update(stale).set((to, send_journal::read_at.eq(now))).execute(&mut conn).await
}

/// Each is a send's id, and which of its calls it was. Returns how many the database did not know of.
pub async fn doubt_forgotten(mut conn: &Conn, calls: &[(String, i32)]) -> QueryResult<usize> {
    if calls.is_empty() {
        return Ok(0);
    }
    let doubting = statement!("doubt_sends").column("id", calls, |(id, _)| id.as_str()).column(
        "call",
        calls,
        |(_, call)| *call,
    );
    doubting.bind("reason", RESTORED).execute(&mut conn).await
}

pub async fn doubt_all_queued(mut conn: &Conn) -> QueryResult<usize> {
    use send_rows::{called_at, claim, due_at, needs_follow_up, reason, state, table};
    // So that no status puts a send back in the queue here, as it will in the database that made the call.
    let called = table.filter(called_at.is_not_null());
    diesel::update(called).set(called_at.eq(None::<chrono::DateTime<Utc>>)).execute(&mut conn).await?;
    let doubt = (
        state.eq(State::Unknown.name()),
        reason.eq(RESTORED),
        claim.eq(None::<i64>),
        due_at.eq(now),
        needs_follow_up.eq(true),
    );
    diesel::update(table.filter(state.eq(State::Queued.name()))).set(doubt).execute(&mut conn).await
}
