//! Who held each key, and when. A retired number has one holder up to 30 days after the change, and
//! another from then on.

use std::collections::{BTreeMap, HashMap};

use super::party::{Key, PersonId};
use super::profile::{Dated, Profile, Sighting};
use super::time::{Period, Time};

pub const GRACE_DAYS: i64 = 30;

/// One holder's time with one key. The periods of a key cover all time, without overlap.
#[derive(Clone, Debug, PartialEq)]
pub struct Identity {
    pub key: Key,
    pub period: Period,
    /// None until the identity is first stored, and once its holder was erased.
    pub person: Option<PersonId>,
    pub is_lead: bool,
    pub profile: Profile,
}

pub struct Holder {
    pub identity: Identity,
    pub is_changed: bool,
    /// What this holder had before the batch. It decides who keeps a lead that must be split.
    pub earlier_contact: Option<Time>,
    pub earlier_opt_out: Option<Dated<bool>>,
    /// The latest sighting in this batch that may cause events.
    pub news_at: Option<Time>,
}

#[derive(Default)]
pub struct Holders {
    all: Vec<Holder>,
    by_key: HashMap<Key, Vec<usize>>,
}

impl Holder {
    fn new(identity: Identity, is_changed: bool) -> Self {
        let (earlier_contact, earlier_opt_out) =
            (identity.profile.first_contact, identity.profile.opt_out.clone());
        Self { identity, is_changed, earlier_contact, earlier_opt_out, news_at: None }
    }
}

impl Holders {
    /// `stored` must hold every identity of every person who ever held a key that the sightings name.
    /// `past` must hold the earlier sightings of the keys that they retire.
    pub fn after(stored: Vec<Identity>, past: &[Sighting], sightings: &[&Sighting]) -> Self {
        let mut holders = Self::default();
        for identity in stored {
            holders.add(Holder::new(identity, false));
        }
        for sighting in sightings.iter().filter(|sighting| sighting.retires_key) {
            holders.hand_over(sighting, past);
        }
        for sighting in sightings {
            holders.learn(sighting);
        }
        holders
    }

    /// Holders that links join, directly or through others, are one person.
    pub fn into_people(self) -> Vec<Vec<Holder>> {
        let mut groups = petgraph::unionfind::UnionFind::new(self.all.len());
        for (index, holder) in self.all.iter().enumerate() {
            for other in holder.identity.profile.links().filter_map(|(key, at)| self.find(key, at)) {
                groups.union(index, other);
            }
        }
        let mut people = BTreeMap::<usize, Vec<Holder>>::new();
        for (holder, group) in self.all.into_iter().zip(groups.into_labeling()) {
            people.entry(group).or_insert_with(|| Vec::with_capacity(2)).push(holder);
        }
        people.into_values().collect()
    }

    fn learn(&mut self, sighting: &Sighting) {
        for (key, at) in sighting.profile.links() {
            self.holder_at(key, at);
        }
        let Some(holder) = self.holder_at(&sighting.key, sighting.at) else { return };
        let before = (!holder.is_changed).then(|| holder.identity.profile.clone());
        holder.identity.profile.merge(&sighting.profile);
        holder.is_changed |= before.is_some_and(|before| before != holder.identity.profile);
        holder.news_at = holder.news_at.max(sighting.is_news.then_some(sighting.at));
    }

    /// Ends a holder's period when the grace runs out. Messages of the next holder may have come first,
    /// so both profiles are rebuilt from the sightings on their side of that time.
    fn hand_over(&mut self, change: &Sighting, past: &[Sighting]) {
        let (key, at) = (&change.key, change.at.plus_days(GRACE_DAYS));
        let Some(holder) = self.holder_at(key, at).filter(|holder| holder.identity.period.until != at) else {
            return;
        };
        let whole = holder.identity.clone();
        let part = |period: Period| {
            let mut profile = Profile::default();
            for sighting in
                past.iter().filter(|sighting| sighting.key == *key && period.contains(sighting.at))
            {
                profile.merge(&sighting.profile);
            }
            // Whichever side gets a new lead from the split must be announced.
            let news_at = change.is_news.then_some(change.at);
            Holder { news_at, ..Holder::new(Identity { period, profile, ..whole.clone() }, true) }
        };
        *holder = part(Period { until: at, ..whole.period });
        self.add(part(Period { since: at, ..whole.period }));
    }

    fn holder_at(&mut self, key: &Key, at: Time) -> Option<&mut Holder> {
        if !self.by_key.contains_key(key) {
            let (period, profile) = (Period::ALWAYS, Profile::default());
            self.add(Holder::new(
                Identity { key: key.clone(), period, person: None, is_lead: false, profile },
                true,
            ));
        }
        self.find(key, at).and_then(|index| self.all.get_mut(index))
    }

    fn find(&self, key: &Key, at: Time) -> Option<usize> {
        let holds =
            |index: &usize| self.all.get(*index).is_some_and(|holder| holder.identity.period.contains(at));
        self.by_key.get(key)?.iter().copied().find(holds)
    }

    fn add(&mut self, holder: Holder) {
        self.by_key.entry(holder.identity.key.clone()).or_default().push(self.all.len());
        self.all.push(holder);
    }
}
