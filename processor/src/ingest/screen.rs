//! Keeps erased people out, whichever way their items come back.

use std::collections::{BTreeMap, HashMap};

use super::Mode;
use crate::domain::item::Item;
use crate::domain::time::Period;
use crate::privacy::marker::Marker;
use crate::store::installation::Rules;
use crate::store::{Conn, erasures};

#[derive(Default)]
pub struct Screened<'a> {
    pub kept: Vec<&'a Item>,
    pub erased_items: usize,
    pub erased_webhooks: Vec<i64>,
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
    rules: &Rules,
    mode: &Mode,
) -> anyhow::Result<Screened<'a>> {
    if rules.erasure_keys.is_empty() {
        return Ok(Screened { kept: items.to_vec(), ..Screened::default() });
    }
    let markers = Marker::open_all(&rules.erasure_keys, mode.erasure_secret.as_ref())?;
    let hashes: Vec<Vec<_>> =
        items.iter().map(|item| markers.iter().flat_map(|marker| marker.hashes_of(item)).collect()).collect();
    let marks = Marks::from_iter(
        erasures::marks_among(conn, hashes.iter().flatten().map(Vec::as_slice).collect()).await?,
    );

    let mut screened = Screened::default();
    let mut is_wholly_erased = BTreeMap::new();
    for (item, hashes) in items.iter().zip(&hashes) {
        let is_erased = marks.cover(item, hashes);
        *is_wholly_erased.entry(item.stream_seq).or_insert(true) &= is_erased;
        if is_erased { screened.erased_items += 1 } else { screened.kept.push(item) }
    }
    screened.erased_webhooks =
        is_wholly_erased.into_iter().filter_map(|(seq, wholly)| seq.filter(|_| wholly)).collect();
    Ok(screened)
}
