//! Figures for `status`, the alarms and the console. Each query reads only the part of an index that it counts.

use chrono::{DateTime, TimeDelta, Utc};
use diesel::dsl::max;
use diesel::prelude::*;
use diesel_async::RunQueryDsl;
use serde::Serialize;

use crate::postgres::Conn;
use crate::postgres::schema::{dead_letter_rows as letters, media, message_rows, outbox};

/// A file that has failed this often has waited through the short retries.
const ATTEMPTS_TO_WORRY: i32 = 3;

#[derive(Clone, Default, Serialize)]
pub struct Troubles {
    pub dead_letters: i64,
    /// Parked in the last 24 hours, and neither retried nor discarded.
    pub new_dead_letters: i64,
    pub exhausted_events: i64,
    pub gone_destinations: Vec<String>,
    pub graph_token_refused: bool,
    /// Why, in Meta's words.
    pub graph_token_refusal: Option<String>,
    pub has_messages: bool,
    pub oldest_waiting_event: Option<WaitingEvent>,
}

#[derive(Clone, Queryable, Serialize)]
pub struct WaitingEvent {
    pub destination: String,
    pub created_at: DateTime<Utc>,
    pub last_error: Option<String>,
}

pub async fn troubles(mut conn: &Conn) -> QueryResult<Troubles> {
    let parked = letters::table.filter(letters::raw.is_not_null());
    let lately = parked.filter(letters::parked_at.gt(Utc::now() - TimeDelta::hours(24)));
    let exhausted = outbox::table.filter(outbox::next_attempt_at.is_null());
    let waiting = outbox::table.filter(outbox::next_attempt_at.is_not_null()).order(outbox::id);
    let waiting = waiting.select((outbox::destination, outbox::created_at, outbox::last_error));
    let latest_message = message_rows::table.select(max(message_rows::occurred_at)).single_value();
    let refusal = media::table.filter(media::token_refused).select(media::last_error).single_value();
    let flags = diesel::select((refusal, latest_message.is_not_null()));
    let (graph_token_refusal, has_messages): (Option<String>, _) = flags.get_result(&mut conn).await?;
    Ok(Troubles {
        dead_letters: parked.count().get_result(&mut conn).await?,
        new_dead_letters: lately.count().get_result(&mut conn).await?,
        exhausted_events: exhausted.count().get_result(&mut conn).await?,
        gone_destinations: crate::events::destinations::gone(conn).await?,
        graph_token_refused: graph_token_refusal.is_some(),
        graph_token_refusal,
        has_messages,
        oldest_waiting_event: waiting.first(&mut conn).await.optional()?,
    })
}

/// The path and the error of some files whose copy keeps failing, or was given up while Meta may still have them.
pub async fn failing_media(mut conn: &Conn, limit: i64) -> QueryResult<Vec<(String, String)>> {
    use media::{
        attempts, claim, last_error, next_attempt_at, occurred_at, path, state, table, token_refused,
    };
    let waits_long = claim.is_null().and(next_attempt_at.gt(Utc::now() + TimeDelta::minutes(30)));
    let pending =
        table.filter(state.eq("pending")).filter(last_error.is_not_null()).filter(token_refused.eq(false));
    let pending = pending.filter(attempts.ge(ATTEMPTS_TO_WORRY).or(waits_long));
    let failed = table.filter(state.eq("failed")).filter(occurred_at.gt(Utc::now() - TimeDelta::days(7)));
    let failed = failed.filter(last_error.ne(crate::media::queries::TOO_LARGE));
    let (shown, latest) = ((path, last_error.assume_not_null()), occurred_at.desc());
    let both = pending
        .order(latest)
        .limit(limit)
        .select(shown)
        .union_all(failed.order(latest).limit(limit).select(shown));
    both.load(&mut conn).await
}
