//! Judges items by the erasures on record and by the retention period.

use std::collections::HashMap;

use bustia_rules::erasure::{Erasure, Fate};
use bustia_rules::item::{Item, Record};
use bustia_rules::message::Rank;
use bustia_rules::time::{Period, Time};

use super::erasures;
use super::marker::Marker;
use crate::ingest::Mode;
use crate::ingest::policy::Policy;
use crate::postgres::Conn;

pub struct Verdict {
    pub fate: Fate,
    /// When its person was erased, if they had opted out of marketing then.
    pub stopped_at: Option<Time>,
}

type Hash = Vec<u8>;

/// All that an erasure could know one item by.
#[derive(Default)]
struct Hashes {
    names: Vec<Hash>,
    contents: Vec<Hash>,
    stops: Vec<Hash>,
}

/// One for each item. `unrecorded` are the entries of a dry run.
pub async fn judge(
    conn: &Conn,
    items: &[&Item],
    policy: &Policy,
    mode: &Mode,
    unrecorded: &[Erasure],
) -> anyhow::Result<Vec<Verdict>> {
    let mut keys = policy.erasure_keys.clone();
    keys.extend(
        unrecorded.first().map(|entry| entry.key.clone()).filter(|key| !policy.erasure_keys.contains(key)),
    );
    let markers = Marker::open_all(&keys, mode.erasure_secret.as_ref())?;
    let hashes: Vec<_> = items.iter().map(|item| Hashes::of(item, &markers)).collect();

    let wanted = hashes.iter().flat_map(|one| [&one.names, &one.contents, &one.stops]).flatten();
    let recorded = if markers.is_empty() {
        Vec::new()
    } else {
        erasures::marks_among(conn, wanted.map(Vec::as_slice).collect()).await?
    };
    let mut marks = HashMap::<Hash, Vec<Period>>::new();
    for (hash, period) in recorded.into_iter().chain(unrecorded.iter().flat_map(Erasure::marks)) {
        marks.entry(hash).or_default().push(period);
    }

    let periods = |hashes: &[Hash]| -> Vec<Period> {
        hashes.iter().filter_map(|hash| marks.get(hash)).flatten().copied().collect()
    };
    let verdict = |(item, hashes): (&&Item, &Hashes)| {
        let redacted_at = periods(&hashes.contents).iter().map(|period| period.since).min();
        let fate = match redacted_at {
            _ if periods(&hashes.names).iter().any(|period| period.contains(item.at)) => Fate::Erased,
            Some(at) => Fate::Redacted(at),
            None if Some(item.at) < policy.purged_before => Fate::Expired,
            None => Fate::Kept,
        };
        Verdict { fate, stopped_at: periods(&hashes.stops).iter().map(|period| period.since).max() }
    };
    Ok(items.iter().zip(&hashes).map(verdict).collect())
}

impl Hashes {
    fn of(item: &Item, markers: &[Marker]) -> Self {
        let mut hashes = Self::default();
        for marker in markers {
            hashes.names.extend(marker.hashes_of(item));
            hashes.contents.extend(whose_words(item).map(|wamid| marker.hash_of_content(wamid)));
            let sender = item.sightings.first().into_iter().flat_map(|sighting| sighting.keys());
            hashes.stops.extend(sender.map(|key| marker.hash_of_stop(key)));
        }
        hashes
    }
}

/// The messages whose words an item holds: its own, and for an edit its target's.
fn whose_words(item: &Item) -> impl Iterator<Item = &str> {
    let Record::Message(message) = &item.record else { return [None, None].into_iter().flatten() };
    let content = message.content.as_ref().filter(|content| content.rank < Rank::RedactedHistory);
    let target = content.filter(|content| content.kind == "edit").and_then(|edit| edit.reply_to.as_deref());
    [content.map(|_| message.wamid.as_str()), target].into_iter().flatten()
}
