//! Keeps erased people out, whichever way their items come back.

pub mod erasures;
pub mod marker;

use std::collections::{HashMap, HashSet};

use bustia_rules::item::Item;
use bustia_rules::party::Key;
use bustia_rules::time::Period;

use self::marker::Marker;
use super::Mode;
use super::policy::Policy;
use crate::postgres::Conn;

#[derive(Default)]
pub struct Screened<'a> {
    pub kept: Vec<&'a Item>,
    /// A flag for each item that was given. Empty if nobody was ever erased.
    pub is_erased: Vec<bool>,
}

/// Keyed hashes, and the periods in which each is erased.
#[derive(Default)]
pub struct Marks(HashMap<Vec<u8>, Vec<Period>>);

impl FromIterator<(Vec<u8>, Period)> for Marks {
    fn from_iter<I: IntoIterator<Item = (Vec<u8>, Period)>>(marks: I) -> Self {
        let mut all = Self::default();
        marks.into_iter().for_each(|(hash, period)| all.0.entry(hash).or_default().push(period));
        all
    }
}

impl Marks {
    pub fn cover(&self, item: &Item, hashes: &[Vec<u8>]) -> bool {
        hashes.iter().filter_map(|hash| self.0.get(hash)).flatten().any(|period| period.contains(item.at))
    }
}

pub async fn screen<'a>(
    conn: &Conn,
    items: &[&'a Item],
    policy: &Policy,
    mode: &Mode,
) -> anyhow::Result<Screened<'a>> {
    if policy.erasure_keys.is_empty() {
        return Ok(Screened { kept: items.to_vec(), ..Screened::default() });
    }
    let markers = Marker::open_all(&policy.erasure_keys, mode.erasure_secret.as_ref())?;
    let hashes: Vec<Vec<_>> =
        items.iter().map(|item| markers.iter().flat_map(|marker| marker.hashes_of(item)).collect()).collect();
    let marks = Marks::from_iter(
        erasures::marks_among(conn, hashes.iter().flatten().map(Vec::as_slice).collect()).await?,
    );

    let is_erased: Vec<_> =
        items.iter().zip(&hashes).map(|(item, hashes)| marks.cover(item, hashes)).collect();
    let kept =
        items.iter().zip(&is_erased).filter(|(_, is_erased)| !**is_erased).map(|(item, _)| *item).collect();
    Ok(Screened { kept, is_erased })
}

/// The keys that an erased person held, at any time. What a CRM sends has no date by which to tell.
pub async fn erased_among(conn: &Conn, keys: &[Key], mode: &Mode) -> anyhow::Result<HashSet<Key>> {
    let markers = Marker::open_all(&erasures::keys(conn).await?, mode.erasure_secret.as_ref())?;
    let hashes: Vec<_> = markers
        .iter()
        .flat_map(|marker| keys.iter().flat_map(|key| marker.hashes_of_key(key).map(move |hash| (hash, key))))
        .collect();
    let marks = Marks::from_iter(
        erasures::marks_among(conn, hashes.iter().map(|(hash, _)| hash.as_slice()).collect()).await?,
    );
    Ok(hashes
        .into_iter()
        .filter(|(hash, _)| marks.0.contains_key(hash))
        .map(|(_, key)| key.clone())
        .collect())
}
