//! Alarms about events that do not reach their destination.

use chrono::{DateTime, Utc};
use diesel::prelude::*;
use diesel_async::RunQueryDsl;
use serde::Serialize;

use super::destinations;
use crate::alarms::Raised::While;
use crate::alarms::Severity::Critical;
use crate::alarms::first_few;
use crate::alarms::{Now, Rule};
use crate::elapsed::span;
use crate::postgres::Conn;
use crate::postgres::schema::outbox;
use crate::postgres::statement::statement;
use crate::queue::claims::DEPTH_COUNTED;
use diesel::sql_types::{BigInt, Nullable, Text, Timestamptz};

pub const RULES: &[Rule<Status>] = &[
    Rule {
        name: "events_waiting",
        severity: Critical,
        title: "Events are waiting too long",
        remedy: "A destination is down or slow. Mend it, or its URL with `bustia-processor destinations add`; events are kept and retried, at once if you run `events retry`.",
        raised: While(waiting),
    },
    Rule {
        name: "events_exhausted",
        severity: Critical,
        title: "Some events could not be delivered",
        remedy: "A destination kept failing. See `bustia-processor events list`, mend it, then run `events retry`.",
        raised: While(exhausted),
    },
    Rule {
        name: "destination_gone",
        severity: Critical,
        title: "A destination asks for no more events",
        remedy: "Its events are kept. Mend it and run `bustia-processor events retry`, or run `destinations remove`.",
        raised: While(gone),
    },
];

#[derive(Default, Serialize)]
pub struct Status {
    pub exhausted_events: i64,
    pub gone_destinations: Vec<String>,
    oldest_waiting_event: Option<WaitingEvent>,
    pub stalled_destinations: Vec<Stalled>,
}

/// A destination that is not taking its events.
#[derive(QueryableByName, Serialize)]
pub struct Stalled {
    #[diesel(sql_type = Text)]
    pub name: String,
    #[diesel(sql_type = BigInt)]
    waiting: i64,
    #[diesel(sql_type = Timestamptz)]
    pub oldest: DateTime<Utc>,
    #[diesel(sql_type = Nullable<Text>)]
    pub last_error: Option<String>,
}

impl Stalled {
    pub fn describe(&self, now: DateTime<Utc>) -> String {
        let waited = span((now - self.oldest).num_seconds().unsigned_abs());
        let error = self
            .last_error
            .as_ref()
            .map_or("It has not answered".into(), |error| format!("The last attempt: {error}"));
        format!("{} waiting for {}, the oldest for {waited}. {error}.", self.waiting, self.name)
    }
}

pub async fn stalled(mut conn: &Conn) -> QueryResult<Vec<Stalled>> {
    statement!("stalled_destinations").bind("counted", DEPTH_COUNTED).load(&mut conn).await
}

#[derive(Queryable, Serialize)]
struct WaitingEvent {
    destination: String,
    created_at: DateTime<Utc>,
    last_error: Option<String>,
}

pub async fn status(mut conn: &Conn) -> QueryResult<Status> {
    let exhausted = outbox::table.filter(outbox::next_attempt_at.is_null());
    let waiting = outbox::table.filter(outbox::next_attempt_at.is_not_null()).order(outbox::id);
    let waiting = waiting.select((outbox::destination, outbox::created_at, outbox::last_error));
    let oldest_waiting_event: Option<WaitingEvent> = waiting.first(&mut conn).await.optional()?;
    Ok(Status {
        exhausted_events: exhausted.count().get_result(&mut conn).await?,
        gone_destinations: destinations::gone(conn).await?,
        stalled_destinations: if oldest_waiting_event.is_some() { stalled(conn).await? } else { Vec::new() },
        oldest_waiting_event,
    })
}

fn waiting(status: &Status, now: &Now) -> Option<String> {
    let event = status.oldest_waiting_event.as_ref().filter(|event| now.is_overdue(event.created_at))?;
    let each = status.stalled_destinations.iter().map(|stalled| stalled.describe(now.time));
    let waited = span(now.since(event.created_at).as_secs());
    first_few(each.collect()).or(Some(format!("One for {} has waited for {waited}.", event.destination)))
}

fn exhausted(status: &Status, _: &Now) -> Option<String> {
    (status.exhausted_events > 0).then(|| format!("{} out of attempts.", status.exhausted_events))
}

fn gone(status: &Status, _: &Now) -> Option<String> {
    let gone = &status.gone_destinations;
    (!gone.is_empty()).then(|| format!("410 Gone from {}.", gone.join(", ")))
}
