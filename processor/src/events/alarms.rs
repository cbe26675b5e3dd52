//! Alarms about events that do not reach their destination.

use chrono::{DateTime, Utc};
use diesel::prelude::*;
use diesel_async::RunQueryDsl;
use serde::Serialize;

use super::destinations;
use crate::alarms::Raised::While;
use crate::alarms::Severity::Critical;
use crate::alarms::{Now, Rule};
use crate::elapsed::span;
use crate::postgres::Conn;
use crate::postgres::schema::outbox;

pub const RULES: &[Rule<Status>] = &[
    Rule {
        name: "events_waiting",
        severity: Critical,
        title: "Events are waiting too long",
        remedy: "A destination is down or slow. Mend it, or its URL with `bustia-processor destinations add`; events are kept and retried.",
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
    Ok(Status {
        exhausted_events: exhausted.count().get_result(&mut conn).await?,
        gone_destinations: destinations::gone(conn).await?,
        oldest_waiting_event: waiting.first(&mut conn).await.optional()?,
    })
}

fn waiting(status: &Status, now: &Now) -> Option<String> {
    let event = status.oldest_waiting_event.as_ref().filter(|event| now.is_overdue(event.created_at))?;
    let waited = span(now.since(event.created_at).as_secs());
    let error = event.last_error.as_ref().map(|error| format!(" The last attempt: {error}."));
    Some(format!("One for {} has waited for {waited}.{}", event.destination, error.unwrap_or_default()))
}

fn exhausted(status: &Status, _: &Now) -> Option<String> {
    (status.exhausted_events > 0).then(|| format!("{} out of attempts.", status.exhausted_events))
}

fn gone(status: &Status, _: &Now) -> Option<String> {
    let gone = &status.gone_destinations;
    (!gone.is_empty()).then(|| format!("410 Gone from {}.", gone.join(", ")))
}
