//! Removes a person from the database, and records that they must stay out.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::ingest::{Mode, payloads};
use chrono::Utc;

use super::subject::{self, Name};
use crate::broker::Broker;
use crate::domain::erasure::Erasure;
use crate::domain::event::{ErasedLead, Event, EventType, Farewell, Particulars};
use crate::domain::marker::Marker;
use crate::domain::time::Time;
use crate::store::erasures;
use crate::store::locks::{self, Lock};
use crate::store::personal_data::Subject;
use crate::store::{Conn, End, installation, lookup, transaction};

/// Keeps an entry of the log well under NATS's default `max_payload`.
const ITEMS_PER_ENTRY: usize = 10_000;

#[derive(Default)]
pub struct Erased {
    pub rows: BTreeMap<String, usize>,
    pub entries: Vec<Erasure>,
}

/// The entries reach the erasure stream before the commit. If this is cut off between the two, the next
/// processor to look finishes the removal.
pub async fn from_database(
    broker: &Broker,
    conn: &mut Conn,
    name: &Name,
    mode: &Mode,
) -> anyhow::Result<Erased> {
    // Meta's times are whole seconds. Letting this one pass parts what came before from what comes after.
    let now = Utc::now();
    tokio::time::sleep(
        Duration::from_secs(1).saturating_sub(Duration::from_nanos(now.timestamp_subsec_nanos().into())),
    )
    .await;
    let erased_at = Time::from(now);

    let erase = async |conn: &Conn| {
        Lock::Erasure.hold_until_commit(conn).await?;
        let subject = subject::find(conn, name).await?;
        if subject.identities.is_empty() {
            return Ok(Erased::default());
        }
        let marker = Marker::for_new_erasure(
            &installation::rules(conn).await?.erasure_keys,
            mode.erasure_secret.as_ref(),
        )?;
        let entries = entries(&marker, &subject, &subject.item_names(conn).await?, erased_at);
        let event = farewell(conn, &subject, erased_at).await?;
        let rows = remove(conn, &subject).await?;
        payloads::announce(conn, event.as_slice()).await?;
        for entry in &entries {
            erasures::save(conn, entry).await?;
            if mode.end == End::Commit {
                broker.log_erasure(entry).await?;
            }
        }
        Ok(Erased { rows, entries })
    };
    locks::until_free(locks::COMMAND_PATIENCE, async || transaction(conn, mode.end, &erase).await).await
}

/// The caller holds [`Lock::Erasure`].
pub async fn remove(conn: &Conn, subject: &Subject) -> anyhow::Result<BTreeMap<String, usize>> {
    // All ingest waits for an erasure, so it must not wait for a CRM, nor find that out late.
    locks::stop_waiting_for_rows(conn).await?;
    let emptied = subject.remove_leads(conn).await?;
    locks::wait_for_rows(conn).await?;
    let mut rows = subject.remove(conn).await?;
    rows.extend([
        ("leads_deleted".into(), subject.lead_ids.len() - emptied),
        ("leads_emptied".into(), emptied),
    ]);
    Ok(rows)
}

/// The entry that names the identities comes last, since it is the one that removes rows.
fn entries(marker: &Marker, subject: &Subject, item_names: &[Vec<u8>], erased_at: Time) -> Vec<Erasure> {
    let entry = |names: &[Vec<u8>]| Erasure {
        id: hex::encode(rand::random::<[u8; 16]>()),
        key: marker.stored_key(),
        erased_at,
        identities: Vec::new(),
        items: names.iter().map(|name| hex::encode(marker.hash(name))).collect(),
        lead_ids: Vec::new(),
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
