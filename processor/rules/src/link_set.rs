//! The links that a transaction has in hand, and how they differ from what is stored.

use std::collections::HashMap;

use crate::link::Link;
use crate::party::Key;

/// Each link is filed under the key of its own end.
#[derive(Default)]
pub struct LinkSet {
    by_key: HashMap<Key, Vec<Link>>,
    /// What was stored under each key that has been touched since.
    stored: HashMap<Key, Vec<Link>>,
}

#[derive(Default)]
pub struct LinkChanges {
    pub written: Vec<Link>,
    pub removed: Vec<Link>,
}

impl LinkSet {
    pub fn new(stored: Vec<Link>) -> Self {
        let mut set = Self::default();
        stored.into_iter().for_each(|link| set.by_key.entry(link.own.key.clone()).or_default().push(link));
        set
    }

    pub fn of(&self, key: &Key) -> &[Link] {
        self.by_key.get(key).map_or(&[], Vec::as_slice)
    }

    pub fn by_key(&self) -> impl Iterator<Item = &[Link]> {
        self.by_key.values().map(Vec::as_slice)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Link> {
        self.by_key().flatten()
    }

    /// Whether adding it would change nothing.
    pub fn covers(&self, new: &Link) -> bool {
        let spans = |link: &Link| link.own.at <= new.own.at && link.last_at >= new.last_at;
        self.of(&new.own.key).iter().any(|link| joins_up(link, new) && spans(link))
    }

    pub fn add(&mut self, new: &Link) {
        if self.covers(new) {
            return;
        }
        let (links, mut whole) = (self.touch(&new.own.key), new.clone());
        for part in links.extract_if(.., |link| joins_up(link, new)) {
            (whole.own.at, whole.other.at) =
                (whole.own.at.min(part.own.at), whole.other.at.min(part.other.at));
            whole.last_at = whole.last_at.max(part.last_at);
        }
        links.push(whole);
    }

    pub fn remove(&mut self, unwanted: &Link) {
        self.touch(&unwanted.own.key).retain(|link| link != unwanted);
    }

    pub fn touched_keys(&self) -> impl Iterator<Item = &Key> {
        self.stored.keys()
    }

    pub fn changes(&self) -> LinkChanges {
        let mut changes = LinkChanges::default();
        for (key, stored) in &self.stored {
            let (now, is_gone) =
                (self.of(key), |old: &&Link| !self.of(key).iter().any(|link| link.is_same_row(old)));
            changes.written.extend(now.iter().filter(|link| !stored.contains(link)).cloned());
            changes.removed.extend(stored.iter().filter(is_gone).cloned());
        }
        changes
    }

    fn touch(&mut self, key: &Key) -> &mut Vec<Link> {
        let links = self.by_key.entry(key.clone()).or_default();
        self.stored.entry(key.clone()).or_insert_with(|| links.clone());
        links
    }
}

fn joins_up(link: &Link, new: &Link) -> bool {
    link.is_same_row(new) || link.is_same_spell(new)
}
