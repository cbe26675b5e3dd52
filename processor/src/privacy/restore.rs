//! Erases again. A restored database holds the people who were erased since its backup.

use std::collections::HashMap;

use bustia_rules::erasure::Erasure;

use super::personal_data::{self, Subject};
use super::{erase, redaction};
use crate::ingest::Mode;
use crate::ingest::screen::erasures;
use crate::ingest::screen::marker::Marker;
use crate::postgres::Conn;

/// Applies those that the database does not have. The caller holds the lock on erasure.
pub async fn apply(conn: &Conn, mut forgotten: Vec<Erasure>, mode: &Mode) -> anyhow::Result<()> {
    let applied =
        erasures::among(conn, forgotten.iter().map(|erasure| erasure.id.as_str()).collect()).await?;
    forgotten.retain(|erasure| !applied.contains(&erasure.id));
    if forgotten.is_empty() {
        return Ok(());
    }

    let (mut holdings, mut stored_keys) = (HashMap::<&str, Vec<_>>::new(), Vec::new());
    for erasure in &forgotten {
        erasure.identities.iter().for_each(|(hash, held)| holdings.entry(hash).or_default().push(*held));
        if !stored_keys.contains(&erasure.key) {
            stored_keys.push(erasure.key.clone());
        }
    }
    let markers = Marker::open_all(&stored_keys, mode.erasure_secret.as_ref())?;

    let keys = if holdings.is_empty() { Vec::new() } else { personal_data::all_keys(conn).await? };
    let mut identities = Vec::new();
    for (marker, key) in markers.iter().flat_map(|marker| keys.iter().map(move |key| (marker, key))) {
        let periods =
            marker.hashes_of_key(key).filter_map(|hash| holdings.get(hex::encode(hash).as_str())).flatten();
        identities.extend(periods.map(|held| (key.clone(), *held)));
    }

    // In the backup, their lead may still have had a phone that was corrected before the erasure.
    let mut subject = Subject::holding(conn, identities).await?;
    subject.lead_ids.extend(forgotten.iter().flat_map(|erasure| &erasure.lead_ids));
    subject.lead_ids.sort_unstable();
    subject.lead_ids.dedup();

    for erasure in &forgotten {
        erasures::save(conn, erasure).await?;
        redaction::apply_forgotten(conn, erasure, mode).await?;
    }
    erase::remove(conn, &subject, mode).await.map(drop)
}
