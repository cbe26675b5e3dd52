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
}

impl Erasure {
    pub fn marks(&self) -> impl Iterator<Item = (Vec<u8>, Period)> {
        let identities = self
            .identities
            .iter()
            .map(|(hash, held)| (hash, Period { until: held.until.min(self.erased_at), ..*held }));
        let items = self.items.iter().map(|hash| (hash, Period::ALWAYS));
        identities.chain(items).filter_map(|(hash, period)| Some((hex::decode(hash).ok()?, period)))
    }
}
