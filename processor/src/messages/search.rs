//! Finds messages, newest first. It reads them a slice at a time and stops after a second, so it needs no index on
//! their words, which ingest would have to keep.

use std::time::{Duration, Instant};

use bustia_rules::time::Time;
use bustia_rules::words::Words;
use chrono::{DateTime, Utc};
use diesel::prelude::*;
use diesel_async::RunQueryDsl;
use serde::{Deserialize, Serialize};

use crate::people::lookup::{self, WamidRow};
use crate::people::rows::Message;
use crate::postgres::Conn;
use crate::postgres::schema::message_rows;
use crate::postgres::statement::statement;

const PATIENCE: Duration = Duration::from_secs(1);
const SLICE: i64 = 20_000;

#[derive(Default)]
pub struct Search<'a> {
    pub since: Option<DateTime<Utc>>,
    pub phone_number_id: Option<&'a str>,
    pub words: Words,
}

/// What comes before this has been searched.
#[derive(Clone, Serialize, Deserialize, QueryableByName)]
#[diesel(table_name = message_rows)]
pub struct SearchPosition {
    pub occurred_at: DateTime<Utc>,
    pub wamid: String,
}

pub struct Found {
    pub messages: Vec<Message>,
    /// None once everything has been searched.
    pub next: Option<SearchPosition>,
}

impl Search<'_> {
    pub async fn run(
        &self,
        mut conn: &Conn,
        from: Option<SearchPosition>,
        limit: usize,
    ) -> QueryResult<Found> {
        let (started, since) = (Instant::now(), self.since.unwrap_or(Time::BEGINNING.utc()));
        let mut next =
            Some(from.unwrap_or(SearchPosition { occurred_at: Time::END.utc(), wamid: String::new() }));
        let mut wamids = Vec::new();
        // One more than fits shows whether there is a next page.
        while let Some(start) =
            next.as_ref().filter(|_| wamids.len() <= limit && started.elapsed() < PATIENCE)
        {
            let slicing =
                statement!("end_of_slice").bind("at", start.occurred_at).bind("wamid", start.wamid.clone());
            let end: Option<SearchPosition> =
                slicing.bind("since", since).bind("size", SLICE).get_result(&mut conn).await.optional()?;
            let finding = statement!("search_slice")
                .bind("at", start.occurred_at)
                .bind("wamid", start.wamid.clone())
                .bind("end_at", end.as_ref().map_or(since, |end| end.occurred_at))
                .bind("end_wamid", end.as_ref().map_or(String::new(), |end| end.wamid.clone()))
                .bind("number", self.phone_number_id)
                .bind("first", self.words.patterns().next())
                .bind("patterns", self.words.patterns().collect::<Vec<_>>())
                .bind("limit", (limit + 1 - wamids.len()) as i64);
            wamids.extend(finding.load::<WamidRow>(&mut conn).await?.into_iter().map(|row| row.wamid));
            next = end;
        }

        let has_spare = wamids.len() > limit;
        wamids.truncate(limit);
        let mut by_wamid = lookup::messages(conn, wamids.iter().map(String::as_str).collect()).await?;
        let messages: Vec<_> = wamids.iter().filter_map(|wamid| by_wamid.remove(wamid)).collect();
        if has_spare {
            next = messages
                .last()
                .map(|last| SearchPosition { occurred_at: last.occurred_at, wamid: last.wamid.clone() });
        }
        Ok(Found { messages, next })
    }
}
