//! Removes a person from the database, and records that they must stay out.

use std::collections::BTreeMap;
use std::time::Duration;

use bustia_rules::erasure::Erasure;
use bustia_rules::event::{ErasedLead, Event, EventType, Farewell, Particulars};
use bustia_rules::time::Time;
use chrono::Utc;

use super::personal_data::Subject;
use super::subject::{self, Name};
use crate::ingest::announce::{forward, payloads};
use crate::ingest::screen::erasures;
use crate::ingest::screen::marker::Marker;
use crate::ingest::{Mode, policy};
use crate::people::lookup;
use crate::postgres::locks::{self, Lock};
use crate::postgres::{Conn, End, connect, transaction};

/// Keeps the record of an erasure to a few hundred kilobytes.
const ITEMS_PER_ENTRY: usize = 10_000;
/// All ingest waits for a transaction that erases, so a person with more messages than this is erased in several.
const MESSAGES_AT_ONCE: i64 = 2000;

#[derive(Default)]
pub struct Erased {
    pub rows: BTreeMap<String, usize>,
    pub entries: Vec<Erasure>,
}

impl Erased {
    fn add(&mut self, more: Self) {
        more.rows.into_iter().for_each(|(place, count)| *self.rows.entry(place).or_default() += count);
        self.entries.extend(more.entries);
    }
}

/// The time of an erasure that is asked for now. Meta's times are whole seconds, so letting this one pass parts what
/// came before from what comes after.
pub async fn moment() -> Time {
    let now = Utc::now();
    let gone_by = Duration::from_nanos(now.timestamp_subsec_nanos().into());
    tokio::time::sleep(Duration::from_secs(1).saturating_sub(gone_by)).await;
    Time::from(now)
}

pub async fn from_database(
    conn: &mut Conn,
    name: &Name,
    mode: &Mode,
    erased_at: Time,
) -> anyhow::Result<Erased> {
    connect::look_up_by_key(conn).await?;
    let mut erased = Erased::default();
    while mode.end == End::Commit
        && let Some(batch) = some_messages(conn, name, mode, erased_at).await?
    {
        erased.add(batch);
    }

    let erase = async |conn: &Conn| {
        match mode.end {
            End::Commit => Lock::Erasure.hold_until_commit(conn).await?,
            End::RollBack => Lock::Erasure.share_until_commit(conn).await?,
        }
        let subject = subject::find(conn, name).await?;
        if subject.identities.is_empty() {
            return Ok(Erased::default());
        }
        let marker = marker(conn, mode).await?;
        let mut entries = entries(&marker, &subject, &subject.item_names(conn).await?, erased_at);
        if let Some(last) = entries.last_mut()
            && subject.is_opted_out(conn).await?
        {
            // A number that has gone to somebody else takes no stop along.
            let held_now = subject.identities.iter().filter(|(_, held)| held.until > erased_at);
            last.stops = held_now.map(|(key, _)| hex::encode(marker.hash_of_stop(key))).collect();
        }
        let event = farewell(conn, &subject, erased_at).await?;
        for entry in &entries {
            erasures::save(conn, entry).await?;
        }
        let rows = remove(conn, &subject, mode).await?;
        payloads::announce(conn, event.as_slice()).await?;

        Ok(Erased { rows, entries })
    };
    erased.add(
        locks::until_free(locks::COMMAND_PATIENCE, async || transaction(conn, mode.end, &erase).await)
            .await?,
    );
    Ok(erased)
}

/// Erases a batch of their messages, unless few are left. The person stays, so that a repeat finds the rest.
async fn some_messages(
    conn: &mut Conn,
    name: &Name,
    mode: &Mode,
    erased_at: Time,
) -> anyhow::Result<Option<Erased>> {
    let subject = subject::find(conn, name).await?;
    if !subject.has_more_messages_than(conn, MESSAGES_AT_ONCE).await? {
        return Ok(None);
    }
    let erase = async |conn: &Conn| {
        Lock::Erasure.hold_until_commit(conn).await?;
        let removed = subject::find(conn, name).await?.remove_some_messages(conn, MESSAGES_AT_ONCE).await?;
        let entries = entries(&marker(conn, mode).await?, &Subject::default(), &removed.wamids, erased_at);
        for entry in &entries {
            erasures::save(conn, entry).await?;
        }
        let rows = [
            ("messages".into(), removed.wamids.len()),
            ("pending_events".into(), removed.events as usize),
            ("media".into(), removed.media as usize),
        ];
        Ok(Some(Erased { rows: rows.into(), entries }))
    };
    transaction(conn, End::Commit, erase).await
}

pub async fn marker(conn: &Conn, mode: &Mode) -> anyhow::Result<Marker> {
    Marker::for_new_erasure(&policy::read(conn).await?.erasure_keys, mode.erasure_secret.as_ref())
}

/// The caller holds [`Lock::Erasure`], and has saved the erasure.
pub async fn remove(conn: &Conn, subject: &Subject, mode: &Mode) -> anyhow::Result<BTreeMap<String, usize>> {
    // All ingest waits for an erasure, so it must not wait for a CRM, nor find that out late.
    locks::stop_waiting_for_rows(conn).await?;
    let emptied = subject.remove_leads(conn).await?;
    locks::wait_for_rows(conn).await?;
    let mut rows = subject.remove(conn).await?;
    let keys = subject.identities.iter().map(|(key, _)| key).collect();
    *rows.entry("pending_events".into()).or_default() += forward::cut_queued(conn, keys, mode).await?;
    rows.extend([
        ("leads_deleted".into(), subject.lead_ids.len() - emptied),
        ("leads_emptied".into(), emptied),
    ]);
    Ok(rows)
}

pub fn new_entry(marker: &Marker, erased_at: Time) -> Erasure {
    Erasure::new(hex::encode(rand::random::<[u8; 16]>()), marker.stored_key(), erased_at)
}

/// The entry that names the identities comes last, since it is the one that removes rows.
fn entries(marker: &Marker, subject: &Subject, item_names: &[Vec<u8>], erased_at: Time) -> Vec<Erasure> {
    let entry = |names: &[Vec<u8>]| Erasure {
        items: names.iter().map(|name| hex::encode(marker.hash(name))).collect(),
        ..new_entry(marker, erased_at)
    };
    let mut chunks = item_names.chunks(ITEMS_PER_ENTRY);
    let identities =
        subject.identities.iter().map(|(key, held)| (hex::encode(marker.hash(key.0.as_bytes())), *held));
    let last = Erasure {
        identities: identities.collect(),
        lead_ids: subject.lead_ids.clone(),
        ..entry(chunks.next().unwrap_or_default())
    };
    chunks.map(entry).chain([last]).collect()
}

/// Gives the CRM the ids by which to find its own copy, and nothing else.
async fn farewell(conn: &Conn, subject: &Subject, at: Time) -> anyhow::Result<Option<Event<'static>>> {
    let Some(id) = subject.lead_ids.first() else { return Ok(None) };
    Ok(lookup::lead(conn, *id).await?.map(|lead| Event {
        particulars: Some(Particulars::Erasure(Farewell {
            lead: ErasedLead { id: lead.row.id, external_id: lead.row.external_id },
            merged_ids: lead.merged_ids,
        })),
        ..Event::new(EventType::LeadErased, at)
    }))
}
