//! Who held each key, and when. A user id has one holder for ever; a phone can have several in turn.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::link::{End, Evidence};
use crate::link_set::LinkSet;
use crate::party::{Key, PersonId};
use crate::profile::{Dated, Profile};
use crate::sighting::Sighting;
use crate::tenure::Tenures;
use crate::time::{Period, Time};

/// One holder's time with one key, as stored. The periods of a key cover all time, without overlap.
#[derive(Clone, Debug, PartialEq)]
pub struct Identity {
    pub key: Key,
    pub period: Period,
    /// None until the identity is first stored, and once its holder was erased.
    pub person: Option<PersonId>,
    pub is_lead: bool,
    pub profile: Profile,
}

/// Names an identity, and still finds it if its period is later cut differently.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Holding {
    pub key: Key,
    pub period: Period,
}

/// An identity while a transaction works on it.
pub struct Holder {
    pub identity: Identity,
    /// Whose it was before. There are several if periods were joined, and none if it is new.
    pub earlier: Vec<Earlier>,
    pub is_changed: bool,
    /// Messages may have come to it or left it.
    pub is_moved: bool,
    /// The latest sighting in this batch that may cause events.
    pub news_at: Option<Time>,
}

pub struct Earlier {
    pub person: PersonId,
    pub is_lead: bool,
    pub first_contact: Option<Time>,
    pub opt_out: Option<Dated<bool>>,
}

#[derive(Default)]
pub struct Holders {
    pub all: Vec<Holder>,
    pub links: LinkSet,
    /// Stored identities that have no successor with the same start.
    pub obsolete: Vec<Holding>,
    by_key: HashMap<Key, Vec<usize>>,
}

impl Identity {
    fn blank(key: &Key, period: Period) -> Self {
        Self { key: key.clone(), period, person: None, is_lead: false, profile: Profile::default() }
    }

    pub fn holding(&self) -> Holding {
        Holding { key: self.key.clone(), period: self.period }
    }

    pub fn is_among(&self, holdings: &[Holding]) -> bool {
        holdings.iter().any(|held| held.key == self.key && held.period.overlaps(self.period))
    }

    fn earlier(&self, profile: &Profile) -> Option<Earlier> {
        let (first_contact, opt_out) = (profile.first_contact, profile.opt_out.clone());
        Some(Earlier { person: self.person?, is_lead: self.is_lead, first_contact, opt_out })
    }
}

impl Holder {
    fn unstored(identity: Identity) -> Self {
        Self { identity, earlier: Vec::new(), is_changed: true, is_moved: true, news_at: None }
    }
}

impl Holders {
    /// `stored` must hold every identity of every person who ever held a key that will be named, and `links`
    /// every link under their keys.
    pub fn new(stored: Vec<Identity>, links: LinkSet) -> Self {
        let mut holders = Self { links, ..Self::default() };
        for identity in stored {
            let earlier = Vec::from_iter(identity.earlier(&identity.profile));
            holders.add(Holder { identity, earlier, is_changed: false, is_moved: false, news_at: None });
        }
        holders
    }

    /// The first of three steps. Returns the phones that prove to have changed hands at other times than
    /// those stored.
    pub fn add_links(&mut self, sightings: &[&Sighting]) -> Vec<Key> {
        for link in sightings.iter().flat_map(|sighting| &sighting.links) {
            self.links.add(link);
            self.holder_at(&link.own);
            self.holder_at(&link.other);
        }
        let is_miscut = |key: &&Key| {
            let mut stored: Vec<_> = self.of_key(key).map(|holder| holder.identity.period).collect();
            stored.sort_unstable();
            stored != Tenures::of(self.links.of(key)).periods()
        };
        self.links.touched_keys().filter(|key| key.is_phone()).filter(is_miscut).cloned().collect()
    }

    /// The second step, for each of those phones. What is known under it is shared out again by date. A
    /// profile keeps only the winning facts, so the others come from `past`, the log of sightings.
    pub fn recut(&mut self, key: &Key, past: &[Sighting]) {
        let periods = Tenures::of(self.links.of(key)).periods();
        let is_miscut = |held: &Identity| held.key == *key && !periods.contains(&held.period);
        let (old, kept): (Vec<_>, Vec<_>) =
            std::mem::take(&mut self.all).into_iter().partition(|holder| is_miscut(&holder.identity));
        self.by_key.clear();
        kept.into_iter().for_each(|holder| self.add(holder));

        for period in periods.iter().copied() {
            let mut holder = Holder::unstored(Identity::blank(key, period));
            let parts: Vec<_> =
                old.iter().map(|old| &old.identity).filter(|old| old.period.overlaps(period)).collect();
            for part in &parts {
                let mut profile = part.profile.within(period);
                let is_inside = |seen: &&Sighting| {
                    seen.key == *key && part.period.contains(seen.at) && period.contains(seen.at)
                };
                past.iter().filter(is_inside).for_each(|seen| profile.merge(&seen.profile));
                holder.earlier.extend(part.earlier(&profile));
                holder.identity.profile.merge(&profile);
            }
            if !parts.is_empty() {
                self.add(holder);
            }
        }
        let is_replaced = |old: &Holding| periods.iter().any(|period| period.since == old.period.since);
        self.obsolete.extend(old.iter().map(|old| old.identity.holding()).filter(|old| !is_replaced(old)));
    }

    /// The last step, for each sighting.
    pub fn learn(&mut self, sighting: &Sighting) {
        let Some(holder) = self.holder_at(&sighting.key.at(sighting.at)) else { return };
        let before = (!holder.is_changed).then(|| holder.identity.profile.clone());
        holder.identity.profile.merge(&sighting.profile);
        holder.is_changed |= before.is_some_and(|before| before != holder.identity.profile);
        holder.news_at = holder.news_at.max(sighting.is_news.then_some(sighting.at));
    }

    /// Whether learning it would change nothing. This needs only the identities of its key, and its own links.
    pub fn knows(&self, sighting: &Sighting) -> bool {
        let is_known = |identity: &Identity| {
            let mut merged = identity.profile.clone();
            merged.merge(&sighting.profile);
            merged == identity.profile
        };
        self.identity_at(&sighting.key.at(sighting.at)).is_some_and(is_known)
            && sighting.links.iter().all(|link| self.links.covers(link))
    }

    pub fn identity_at(&self, end: &End) -> Option<&Identity> {
        Some(&self.all.get(self.find(end)?)?.identity)
    }

    /// After a split, linked holders can be different people. Which side a link then serves depends on all of
    /// them, so they must all be read.
    pub fn has_split(&self) -> bool {
        self.split_keys().next().is_some()
    }

    pub fn split_keys(&self) -> impl Iterator<Item = &Key> {
        self.links.iter().filter(|link| link.evidence == Evidence::Split).map(|link| &link.own.key)
    }

    /// Those of the identities in hand, and those that their links name.
    pub fn keys_in_reach(&self) -> impl Iterator<Item = &Key> {
        self.by_key.keys().chain(self.links.iter().map(|link| &link.other.key))
    }

    /// A key that is new gets one holder for all time.
    pub fn holder_at(&mut self, end: &End) -> Option<&mut Holder> {
        if !self.by_key.contains_key(&end.key) {
            self.add(Holder::unstored(Identity::blank(&end.key, Period::ALWAYS)));
        }
        self.find(end).and_then(|index| self.all.get_mut(index))
    }

    /// None for another person's period of a phone, which was not read.
    pub fn find(&self, end: &End) -> Option<usize> {
        let holds = |index: &usize| {
            self.all.get(*index).is_some_and(|holder| holder.identity.period.contains(end.at))
        };
        self.by_key.get(&end.key)?.iter().copied().find(holds)
    }

    fn of_key(&self, key: &Key) -> impl Iterator<Item = &Holder> {
        self.by_key.get(key).into_iter().flatten().filter_map(|index| self.all.get(*index))
    }

    fn add(&mut self, holder: Holder) {
        self.by_key.entry(holder.identity.key.clone()).or_default().push(self.all.len());
        self.all.push(holder);
    }
}
