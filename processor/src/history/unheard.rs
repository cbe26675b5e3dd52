//! Which destinations have not heard the events of a webhook. `events/heard.rs` keeps the record.

use std::ops::{Bound, RangeBounds};

use diesel::prelude::*;
use diesel_async::RunQueryDsl;

use crate::postgres::Conn;
use crate::postgres::schema::destinations;
use chrono::{DateTime, Utc};

#[derive(Queryable, Selectable)]
#[diesel(table_name = destinations)]
struct Listener {
    name: String,
    saved_at: DateTime<Utc>,
    heard_stream: String,
    heard: Vec<(Bound<i64>, Bound<i64>)>,
}

pub struct Unheard(Vec<Listener>);

impl Unheard {
    pub async fn read(mut conn: &Conn) -> QueryResult<Self> {
        destinations::table
            .order(destinations::name)
            .select(Listener::as_select())
            .load(&mut conn)
            .await
            .map(Self)
    }

    pub fn by_whom(&self, stream: &str, sequence: i64, received_at: DateTime<Utc>) -> Vec<String> {
        // A stream is named by the time of its creation. The archive adds to that for a part whose sequences were used again.
        let stream = stream.split(' ').next().unwrap_or_default();
        let has_heard = |listener: &&Listener| match stream.cmp(&listener.heard_stream) {
            // It was added to a database that had stored nothing yet.
            _ if listener.heard_stream.is_empty() => received_at < listener.saved_at,
            std::cmp::Ordering::Equal => listener.heard.iter().any(|range| range.contains(&sequence)),
            order => order.is_lt(),
        };
        self.0.iter().filter(|listener| !has_heard(listener)).map(|listener| listener.name.clone()).collect()
    }
}
