//! The ids that this gateway has lately published. One duplicate refuses a whole batch, so these stay out of it.

use std::collections::HashSet;
use std::hash::BuildHasher;

const GENERATION: usize = 200_000;

/// It keeps only hashes. A mistake either way costs time, and never a webhook.
#[derive(Default)]
pub struct Seen {
    newer: HashSet<u64>,
    older: HashSet<u64>,
    hasher: std::hash::RandomState,
}

impl Seen {
    pub fn is_new(&mut self, id: &str) -> bool {
        if self.newer.len() >= GENERATION {
            self.older = std::mem::take(&mut self.newer);
        }
        let hash = self.hasher.hash_one(id);
        self.newer.insert(hash) && !self.older.contains(&hash)
    }
}
