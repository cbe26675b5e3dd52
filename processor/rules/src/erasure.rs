//! The record of an erasure, which names nobody.

use serde::{Deserialize, Serialize};

use crate::party::PersonId;
use crate::time::{Period, Time};

#[derive(Clone, Deserialize, Serialize, PartialEq, diesel::Queryable)]
pub struct StoredKey {
    pub salt: String,
    pub proof: String,
}

/// One entry of the log. It is kept for ever, in NATS too: add fields, but never change one.
#[derive(Deserialize, Serialize)]
pub struct Erasure {
    pub id: String,
    pub key: StoredKey,
    /// Items under the identities are dropped if dated up to this second.
    pub erased_at: Time,
    /// The hash of each identity key, in hex, and when the person held it.
    pub identities: Vec<(String, Period)>,
    /// Hashes of wamids and digests, which are dropped whatever their date.
    pub items: Vec<String>,
    pub lead_ids: Vec<PersonId>,
    /// A hash for each key whose holder had opted out of marketing. The stop outlives the erasure.
    #[serde(default)]
    pub stops: Vec<String>,
    /// A hash for each message that loses its content and keeps its row, with the message's time.
    #[serde(default)]
    pub contents: Vec<(String, Time)>,
}

/// What becomes of an item, in the database and in the log. The greatest wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fate {
    Kept,
    /// It is older than the retention period. It is not stored, but still tells who its person is.
    Expired,
    /// Its content was removed at that time.
    Redacted(Time),
    Erased,
}

impl Fate {
    pub fn was_removed_on_request(self) -> bool {
        self > Self::Expired
    }
}

impl Erasure {
    /// An entry that names nothing yet.
    pub fn new(id: String, key: StoredKey, erased_at: Time) -> Self {
        let (identities, items, lead_ids, stops, contents) = Default::default();
        Self { id, key, erased_at, identities, items, lead_ids, stops, contents }
    }

    /// The period of a stop or of a content begins at the erasure, and only says when that was.
    pub fn marks(&self) -> impl Iterator<Item = (Vec<u8>, Period)> {
        let identities = self
            .identities
            .iter()
            .map(|(hash, held)| (hash, Period { until: held.until.min(self.erased_at), ..*held }));
        let items = self.items.iter().map(|hash| (hash, Period::ALWAYS));
        let dated = self.stops.iter().chain(self.contents.iter().map(|(hash, _)| hash));
        let dated = dated.map(|hash| (hash, Period { since: self.erased_at, until: Time::END }));
        identities
            .chain(items)
            .chain(dated)
            .filter_map(|(hash, period)| Some((hex::decode(hash).ok()?, period)))
    }
}
