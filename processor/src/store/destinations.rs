//! Where events go. Kept in the database, so that every processor agrees.

use diesel::prelude::*;
use diesel::upsert::excluded;
use diesel_async::RunQueryDsl;
use serde::Serialize;

use super::locks::Lock;
use super::schema::destinations::{self, name, secret, types, url};
use super::schema::outbox;
use super::{Conn, End, transaction};

#[derive(Clone, PartialEq, Insertable, Queryable, Selectable)]
pub struct Destination {
    pub name: String,
    pub url: String,
    pub secret: String,
    pub types: Vec<String>,
}

#[derive(Queryable, Serialize)]
pub struct Summary {
    pub name: String,
    pub url: String,
    pub types: Vec<String>,
    pub waiting: i64,
    pub exhausted: i64,
}

pub async fn all(mut conn: &Conn) -> QueryResult<Vec<Destination>> {
    destinations::table.order(name).select(Destination::as_select()).load(&mut conn).await
}

pub async fn summaries(mut conn: &Conn) -> QueryResult<Vec<Summary>> {
    let its_events = outbox::table.filter(outbox::destination.eq(name));
    let waiting =
        its_events.filter(outbox::next_attempt_at.is_not_null()).count().single_value().assume_not_null();
    let exhausted =
        its_events.filter(outbox::next_attempt_at.is_null()).count().single_value().assume_not_null();
    destinations::table.order(name).select((name, url, types, waiting, exhausted)).load(&mut conn).await
}

/// Every type of event that some destination wants.
pub async fn wanted_types(mut conn: &Conn) -> QueryResult<Vec<String>> {
    Ok(destinations::table.select(types).load::<Vec<String>>(&mut conn).await?.concat())
}

pub async fn save(mut conn: &Conn, destination: &Destination) -> QueryResult<usize> {
    let change = (url.eq(excluded(url)), secret.eq(excluded(secret)), types.eq(excluded(types)));
    diesel::insert_into(destinations::table)
        .values(destination)
        .on_conflict(name)
        .do_update()
        .set(change)
        .execute(&mut conn)
        .await
}

/// Returns how many undelivered events went with it, if it existed.
pub async fn remove(conn: &mut Conn, unwanted: &str) -> QueryResult<Option<usize>> {
    transaction(conn, End::Commit, async |mut conn| {
        // Events are written under this lock, so none can be left behind.
        Lock::People.hold_until_commit(conn).await?;
        let existed = diesel::delete(destinations::table.find(unwanted)).execute(&mut conn).await? > 0;
        let dropped =
            diesel::delete(outbox::table.filter(outbox::destination.eq(unwanted))).execute(&mut conn).await?;
        Ok(existed.then_some(dropped))
    })
    .await
}
