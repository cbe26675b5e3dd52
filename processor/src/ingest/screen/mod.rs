//! Keeps erased people out, whichever way their items come back.

pub mod cut;
pub mod erasures;
pub mod marker;
mod verdict;

use std::collections::HashSet;

use bustia_rules::erasure::Fate;
use bustia_rules::item::Item;
use bustia_rules::party::Key;
use bustia_rules::profile::{Dated, Profile, Trust};
use bustia_rules::sighting::Sighting;

use self::marker::Marker;
use self::verdict::Verdict;
use super::Mode;
use super::policy::Policy;
use crate::postgres::Conn;

#[derive(Default)]
pub struct Screened<'a> {
    pub kept: Vec<&'a Item>,
    /// One for each item that was given.
    pub fates: Vec<Fate>,
    /// The opt-outs of erased people who have come back.
    pub stops: Vec<Sighting>,
}

pub async fn screen<'a>(
    conn: &Conn,
    items: &[&'a Item],
    policy: &Policy,
    mode: &Mode,
) -> anyhow::Result<Screened<'a>> {
    let mut screened = Screened::default();
    for (item, Verdict { fate, stopped_at }) in
        items.iter().zip(verdict::judge(conn, items, policy, mode, &[]).await?)
    {
        screened.fates.push(fate);
        if !fate.was_removed_on_request() {
            screened.kept.push(item);
            screened.stops.extend(stopped_at.zip(item.sightings.first()).map(|(at, sender)| Sighting {
                profile: Profile { opt_out: Some(Dated(Trust::Live, at, true)), ..Profile::default() },
                ..sender.clone()
            }));
        }
    }
    Ok(screened)
}

/// The keys that an erased person held, at any time. What a CRM sends has no date by which to tell.
pub async fn erased_among(conn: &Conn, keys: &[Key], mode: &Mode) -> anyhow::Result<HashSet<Key>> {
    let markers = Marker::open_all(&erasures::keys(conn).await?, mode.erasure_secret.as_ref())?;
    let hashes: Vec<_> = markers
        .iter()
        .flat_map(|marker| keys.iter().flat_map(|key| marker.hashes_of_key(key).map(move |hash| (hash, key))))
        .collect();
    let marks = erasures::marks_among(conn, hashes.iter().map(|(hash, _)| hash.as_slice()).collect()).await?;
    let marked: HashSet<_> = marks.into_iter().map(|(hash, _)| hash).collect();
    Ok(hashes.into_iter().filter(|(hash, _)| marked.contains(hash)).map(|(_, key)| key.clone()).collect())
}
