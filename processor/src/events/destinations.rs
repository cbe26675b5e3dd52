//! Where events go. Kept in the database, so that every processor agrees.

use bustia_rules::destination_health::DestinationHealth;
use bustia_rules::event::FORWARDED;
use chrono::{DateTime, Utc};
use diesel::prelude::*;
use diesel_async::RunQueryDsl;
use serde::Serialize;

use super::backlog;
use crate::postgres::functions::clock_timestamp;
use crate::postgres::locks::Lock;
use crate::postgres::schema::destinations::{self, is_gone, name};
use crate::postgres::schema::outbox;
use crate::postgres::schema::turn_messages;
use crate::postgres::{Conn, End, transaction};

#[derive(Insertable, AsChangeset, Queryable, Selectable)]
#[diesel(treat_none_as_null = true)]
pub struct Destination {
    pub name: String,
    pub url: String,
    pub secret: String,
    pub previous_secret: Option<String>,
    pub previous_secret_until: Option<DateTime<Utc>>,
    pub types: Vec<String>,
    pub max_in_flight: i32,
    pub quiet_for_ms: i32,
}

#[derive(Queryable, Serialize)]
pub struct Queued {
    pub waiting: i64,
    pub exhausted: i64,
}

const HEALTH: (destinations::failures, destinations::paused_until, is_gone) =
    (destinations::failures, destinations::paused_until, is_gone);

impl Destination {
    /// Whether it gets Meta's own webhooks, and no events.
    pub fn is_forwarded_to(&self) -> bool {
        self.types.iter().any(|kind| kind == FORWARDED)
    }
}

pub async fn all(mut conn: &Conn) -> QueryResult<Vec<Destination>> {
    destinations::table.order(name).select(Destination::as_select()).load(&mut conn).await
}

pub async fn find(mut conn: &Conn, wanted: &str) -> QueryResult<Option<Destination>> {
    destinations::table.find(wanted).select(Destination::as_select()).get_result(&mut conn).await.optional()
}

pub async fn with_queues(mut conn: &Conn) -> QueryResult<Vec<(Destination, DestinationHealth, Queued)>> {
    let its_events = outbox::table.filter(outbox::destination.eq(name));
    let waiting =
        its_events.filter(outbox::next_attempt_at.is_not_null()).count().single_value().assume_not_null();
    let exhausted =
        its_events.filter(outbox::next_attempt_at.is_null()).count().single_value().assume_not_null();
    destinations::table
        .order(name)
        .select((Destination::as_select(), HEALTH, (waiting, exhausted)))
        .load(&mut conn)
        .await
}

/// With the database's time. None unless `owner` is the last to have won its lease.
pub async fn owned(
    mut conn: &Conn,
    wanted: &str,
    owner: i64,
) -> QueryResult<Option<(Destination, DestinationHealth, DateTime<Utc>)>> {
    let theirs = destinations::table.find(wanted).filter(destinations::owner.eq(owner));
    theirs
        .select((Destination::as_select(), HEALTH, clock_timestamp()))
        .get_result(&mut conn)
        .await
        .optional()
}

async fn set_health(mut conn: &Conn, of: &str, health: &DestinationHealth) -> QueryResult<usize> {
    use destinations::{failures, paused_until};
    let change =
        (failures.eq(health.failures), paused_until.eq(health.paused_until), is_gone.eq(health.is_gone));
    diesel::update(destinations::table.find(of)).set(change).execute(&mut conn).await
}

/// An operator's word that it works again. Returns how many events that hurried.
pub async fn revive(conn: &Conn, mended: &str) -> QueryResult<usize> {
    set_health(conn, mended, &DestinationHealth::default()).await?;
    backlog::hurry(conn, mended).await
}

/// The names of those that answered 410.
pub async fn gone(mut conn: &Conn) -> QueryResult<Vec<String>> {
    destinations::table.filter(is_gone).order(name).select(name).load(&mut conn).await
}

/// A new one is taken to have heard all that came before it.
pub async fn save(conn: &mut Conn, destination: &Destination) -> QueryResult<()> {
    transaction(conn, End::Commit, async |mut conn| {
        let change = (destination, destinations::saved_at.eq(diesel::dsl::now));
        let upsert = diesel::insert_into(destinations::table)
            .values(destination)
            .on_conflict(name)
            .do_update()
            .set(change);
        upsert.execute(&mut conn).await?;
        super::heard::record(conn, Some(&destination.name)).await
    })
    .await
}

/// Returns how many undelivered events went with it, if it existed.
pub async fn remove(conn: &mut Conn, unwanted: &str) -> QueryResult<Option<usize>> {
    transaction(conn, End::Commit, async |mut conn| {
        // Events are written under this lock, so none can be left behind.
        Lock::People.hold_until_commit(conn).await?;

        let existed = diesel::delete(destinations::table.find(unwanted)).execute(&mut conn).await? > 0;
        diesel::delete(turn_messages::table.filter(turn_messages::destination.eq(unwanted)))
            .execute(&mut conn)
            .await?;
        let dropped =
            diesel::delete(outbox::table.filter(outbox::destination.eq(unwanted))).execute(&mut conn).await?;
        Ok(existed.then_some(dropped))
    })
    .await
}
