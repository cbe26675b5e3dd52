//! The facts that wait in the database to be shipped.

use chrono::{DateTime, Utc};
use diesel::prelude::*;
use diesel::sql_types::Bool;
use diesel_async::RunQueryDsl;
use serde_json::value::RawValue;

use super::entry::{Action, Fact, FactId};
use crate::postgres::Conn;
use crate::postgres::schema::facts;
use crate::postgres::statement::statement;

/// The bounds of one entry. They are far above what waits while NATS is up, so an entry holds whole transactions.
const MOST_FACTS: i64 = 20_000;
const MOST_BYTES: i64 = 12 << 20;

#[derive(QueryableByName)]
#[diesel(table_name = facts)]
struct Row {
    id: i64,
    made_at: DateTime<Utc>,
    relation: String,
    is_deletion: bool,
    rows: String,
    #[diesel(sql_type = Bool)]
    fills_the_entry: bool,
}

#[derive(QueryableByName)]
#[diesel(table_name = facts)]
struct Taken {
    id: i64,
}

#[derive(Default)]
pub struct Waiting {
    pub facts: Vec<Fact>,
    pub may_be_more: bool,
}

/// The oldest, in their order.
pub async fn waiting(mut conn: &Conn) -> QueryResult<Waiting> {
    let reading = statement!("waiting_facts").bind("most_facts", MOST_FACTS).bind("most_bytes", MOST_BYTES);
    let mut waiting = Waiting::default();
    for row in reading.load::<Row>(&mut conn).await? {
        waiting.may_be_more |= row.fills_the_entry;
        waiting.facts.push(Fact {
            id: Some(FactId(row.id, row.made_at)),
            table: row.relation,
            action: if row.is_deletion { Action::Delete } else { Action::Put },
            rows: RawValue::from_string(row.rows)
                .map_err(|error| diesel::result::Error::DeserializationError(error.into()))?,
        });
    }
    Ok(waiting)
}

/// Removes those of these that wait here, and returns their numbers in order.
pub async fn take(mut conn: &Conn, shipped: &[Fact]) -> QueryResult<Vec<i64>> {
    let ids: Vec<_> = shipped.iter().filter_map(|fact| fact.id).collect();
    let taking = statement!("take_facts").column("id", &ids, |id| id.0).column("made_at", &ids, |id| id.1);
    let mut taken: Vec<_> =
        taking.load::<Taken>(&mut conn).await?.into_iter().map(|taken| taken.id).collect();
    taken.sort_unstable();
    Ok(taken)
}

pub async fn drop_made_before(mut conn: &Conn, time: DateTime<Utc>) -> QueryResult<usize> {
    diesel::delete(facts::table.filter(facts::made_at.lt(time))).execute(&mut conn).await
}

pub async fn oldest(mut conn: &Conn) -> QueryResult<Option<DateTime<Utc>>> {
    facts::table.order(facts::id).select(facts::made_at).first(&mut conn).await.optional()
}
