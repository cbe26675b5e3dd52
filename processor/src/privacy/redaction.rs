//! Removes one message's content from the database, with its edits and files, and records that it must stay out.

use std::collections::BTreeMap;

use bustia_rules::erasure::Erasure;
use bustia_rules::event::{Event, EventType};
use bustia_rules::message::Rank;
use bustia_rules::party::Key;
use bustia_rules::time::Time;
use diesel::prelude::*;
use diesel_async::RunQueryDsl;

use super::erase::{self, Erased};
use super::personal_data::Removed;
use crate::ingest::Mode;
use crate::ingest::announce::{forward, payloads};
use crate::ingest::screen::erasures;
use crate::ingest::screen::marker::Marker;
use crate::postgres::locks::{self, Lock};
use crate::postgres::schema::message_rows;
use crate::postgres::statement::statement;
use crate::postgres::{Conn, transaction};
use crate::refusal::Refused;

#[derive(QueryableByName, Queryable, Selectable)]
#[diesel(table_name = message_rows)]
struct Row {
    wamid: String,
    party: Option<Key>,
    occurred_at: Time,
    content_rank: i16,
}

pub async fn from_database(conn: &mut Conn, wamid: &str, mode: &Mode, at: Time) -> anyhow::Result<Erased> {
    let redact = async |mut conn: &Conn| {
        Lock::Erasure.hold_until_commit(conn).await?;
        let mut rows: Vec<Row> = statement!("message_and_edits").bind("wamid", wamid).load(&mut conn).await?;
        anyhow::ensure!(!rows.is_empty(), Refused::NoSuchMessage);
        rows.retain(|row| row.content_rank < Rank::RedactedHistory as i16);
        let Some(first) = rows.first() else { return Ok(Erased::default()) };

        let marker = erase::marker(conn, mode).await?;
        let contents =
            rows.iter().map(|row| (hex::encode(marker.hash_of_content(&row.wamid)), row.occurred_at));
        let entry = Erasure { contents: contents.collect(), ..erase::new_entry(&marker, at) };
        erasures::save(conn, &entry).await?;
        let removed = empty(conn, &rows, at, mode).await?;
        let event = Event {
            wamid: Some(&first.wamid),
            party: first.party.as_ref(),
            ..Event::new(EventType::MessageUpdated, at)
        };
        payloads::announce(conn, &[event]).await?;

        Ok(Erased { rows: removed, entries: vec![entry] })
    };
    locks::until_free(locks::COMMAND_PATIENCE, async || transaction(conn, mode.end, &redact).await).await
}

/// For a database that was restored to before the entry. The entry names no wamid, so they are found by their time.
pub async fn apply_forgotten(mut conn: &Conn, entry: &Erasure, mode: &Mode) -> anyhow::Result<()> {
    if entry.contents.is_empty() {
        return Ok(());
    }
    let marker = Marker::open(&entry.key, mode.erasure_secret.as_ref())?;
    let times: Vec<_> = entry.contents.iter().map(|(_, at)| *at).collect();
    let at_those_times = message_rows::table.filter(message_rows::occurred_at.eq_any(times));
    let mut rows: Vec<Row> = at_those_times.select(Row::as_select()).load(&mut conn).await?;
    rows.retain(|row| {
        entry.contents.contains(&(hex::encode(marker.hash_of_content(&row.wamid)), row.occurred_at))
    });
    empty(conn, &rows, entry.erased_at, mode).await.map(drop)
}

/// Returns the number of rows changed in each place.
async fn empty(
    mut conn: &Conn,
    rows: &[Row],
    at: Time,
    mode: &Mode,
) -> anyhow::Result<BTreeMap<String, usize>> {
    let emptying = statement!("redact_rows").column("wamid", rows, |row| row.wamid.as_str());
    let removed: Vec<Removed> =
        emptying.bind("at", at).bind("rank", Rank::Redacted as i16).load(&mut conn).await?;
    forward::cut_queued(conn, rows.iter().filter_map(|row| row.party.as_ref()).collect(), mode).await?;
    Ok(removed.into_iter().map(|Removed { place, rows }| (place, rows as usize)).collect())
}
