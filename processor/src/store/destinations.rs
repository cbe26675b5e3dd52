//! Where events go. Kept in the database, so that every processor agrees.

use diesel::QueryResult;
use serde::{Deserialize, Serialize};

use super::locks::Lock;
use super::sql::sql;
use super::{Conn, End, transaction};

#[derive(Clone, Deserialize, PartialEq)]
pub struct Destination {
    pub name: String,
    pub url: String,
    pub secret: String,
    pub types: Vec<String>,
}

#[derive(Deserialize, Serialize)]
pub struct Summary {
    pub name: String,
    pub url: String,
    pub types: Vec<String>,
    pub waiting: i64,
    pub exhausted: i64,
}

pub async fn all(conn: &Conn) -> QueryResult<Vec<Destination>> {
    sql("select * from bustia.destinations order by name").records(conn).await
}

pub async fn summaries(conn: &Conn) -> QueryResult<Vec<Summary>> {
    sql("select d.name, d.url, d.types, count(o.next_attempt_at) as waiting, count(o.id) - count(o.next_attempt_at) as exhausted
         from bustia.destinations d left join bustia.outbox o on o.destination = d.name group by d.name order by d.name")
    .records(conn)
    .await
}

pub async fn save(conn: &Conn, destination: &Destination) -> QueryResult<usize> {
    sql("insert into bustia.destinations values ($1, $2, $3, $4) on conflict (name) do update set url = $2, secret = $3, types = $4")
        .bind(destination.name.as_str())
        .bind(destination.url.as_str())
        .bind(destination.secret.as_str())
        .bind(destination.types.clone())
        .execute(conn)
        .await
}

/// Returns how many undelivered events went with it, if it existed.
pub async fn remove(conn: &mut Conn, name: &str) -> QueryResult<Option<usize>> {
    transaction(conn, End::Commit, async |conn| {
        // Events are written under this lock, so none can be left behind.
        Lock::People.hold_until_commit(conn).await?;
        let existed =
            sql("delete from bustia.destinations where name = $1").bind(name).execute(conn).await? > 0;
        let dropped =
            sql("delete from bustia.outbox where destination = $1").bind(name).execute(conn).await?;
        Ok(existed.then_some(dropped))
    })
    .await
}
