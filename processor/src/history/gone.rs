//! The history that neither the stream nor the archive holds, and that no erasure or retention removed.

use bustia_rules::sequences::{self, Sequences};
use chrono::{DateTime, Utc};
use diesel::prelude::*;
use diesel_async::RunQueryDsl;
use serde::Serialize;

use super::alarms::period;
use super::reader::{ALWAYS, History};
use crate::ingest::tables::progress;
use crate::nats::{self, Broker};
use crate::postgres::schema::former_streams;
use crate::postgres::{Conn, installation};

#[derive(Serialize)]
pub struct Gone {
    pub stream: String,
    pub sequences: Sequences,
    /// They were received between these times, as far as that is known.
    pub since: Option<DateTime<Utc>>,
    pub until: Option<DateTime<Utc>>,
}

impl Gone {
    pub fn describe(&self) -> String {
        let Sequences { start, end } = self.sequences;
        format!(
            "{} webhooks received {} (sequences {start} to {})",
            end - start,
            period(self.since, self.until),
            end - 1
        )
    }
}

pub async fn find(history: &History, broker: &Broker, mut conn: &Conn) -> anyhow::Result<Vec<Gone>> {
    let mut gone = Vec::new();
    let former: Vec<(String, i64, DateTime<Utc>)> =
        former_streams::table.order(former_streams::stream).load(&mut conn).await?;
    for (stream, next_seq, last_at) in former {
        // Erasures leave holes that nothing records any more, so only what follows the archive's end is sure.
        let archived = history
            .archived(&ALWAYS)
            .filter(|stretch| stretch.stream == stream)
            .map(|stretch| stretch.sequences.end);
        let sequences = archived.max().unwrap_or(1)..next_seq;
        gone.push(Gone {
            since: history.archived_around(&stream, &sequences).0,
            until: Some(last_at),
            stream,
            sequences,
        });
    }

    if let Some(stream) = &history.stream {
        let name = nats::identity(stream);
        let archived = history
            .archived(&ALWAYS)
            .filter(|stretch| stretch.stream == name)
            .map(|stretch| stretch.sequences);
        let mut accounted: Vec<_> = archived.chain(broker.shredded(stream).await?).collect();
        accounted.sort_by_key(|range| range.start);
        let state = &stream.cached_info().state;
        let first_held = Some(state.first_timestamp)
            .filter(|_| state.messages > 0)
            .unwrap_or(state.last_timestamp.max(Utc::now()));
        for sequences in sequences::without(&(1..nats::start_of(stream)), &accounted) {
            let (since, until) = history.archived_around(&name, &sequences);
            gone.push(Gone { stream: name.clone(), sequences, since, until: until.or(Some(first_held)) });
        }
    }

    let horizon = installation::horizon(conn).await?.map(|horizon| horizon.utc());
    gone.retain(|gone| !gone.sequences.is_empty() && gone.until > horizon);
    Ok(gone)
}

/// Those parts that the database has not stored either.
pub async fn not_stored(conn: &Conn, gone: Vec<Gone>) -> QueryResult<Vec<Gone>> {
    let mut lacking = Vec::new();
    for Gone { stream, sequences, since, until } in gone {
        let known = progress::of(conn, &stream).await?.unwrap_or_default();
        for sequences in known.gaps(&sequences) {
            let last_stored = known.landmark.filter(|landmark| landmark.sequence < sequences.start);
            lacking.push(Gone {
                stream: stream.clone(),
                sequences,
                since: since.max(last_stored.map(|last| last.received_at)),
                until,
            });
        }
    }
    Ok(lacking)
}
