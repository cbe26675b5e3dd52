//! The content of the events that will soon be posted. It is kept only briefly, since an erasure may change it.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::exchange::Content;
use super::lines::Id;

/// Content is dropped at the second turn of this clock after it was read.
const PERIOD: Duration = Duration::from_millis(250);
const LEAST: usize = 64;
const MOST: usize = 1000;
const MOST_BYTES: usize = 4 << 20;

pub struct ReadAhead {
    newer: Period,
    older: Period,
    turned_at: Instant,
}

#[derive(Default)]
struct Period {
    contents: HashMap<Id, Content>,
    posted: usize,
}

impl Default for ReadAhead {
    fn default() -> Self {
        Self { newer: Period::default(), older: Period::default(), turned_at: Instant::now() }
    }
}

impl ReadAhead {
    pub fn add(&mut self, contents: impl Iterator<Item = (Id, Content)>) {
        self.forget_stale();
        self.newer.contents.extend(contents);
    }

    pub fn has(&self, id: Id) -> bool {
        self.newer.contents.contains_key(&id) || self.older.contents.contains_key(&id)
    }

    pub fn take(&mut self, id: Id) -> Option<Content> {
        let older = self.older.contents.remove(&id);
        self.newer.contents.remove(&id).or(older).inspect(|_| self.newer.posted += 1)
    }

    /// How many to have in hand: about what the destination takes before they go stale.
    pub fn wanted(&self) -> usize {
        self.newer.posted.max(self.older.posted).clamp(LEAST, MOST)
    }

    pub fn has_room(&self) -> bool {
        let size = |content: &Content| content.payload.len() + content.body.as_ref().map_or(0, Vec::len);
        self.newer.contents.values().chain(self.older.contents.values()).map(size).sum::<usize>() < MOST_BYTES
    }

    pub fn forget_stale(&mut self) {
        let age = self.turned_at.elapsed();
        if age >= PERIOD {
            self.older =
                Some(std::mem::take(&mut self.newer)).filter(|_| age < 2 * PERIOD).unwrap_or_default();
            self.turned_at = Instant::now();
        }
    }
}
