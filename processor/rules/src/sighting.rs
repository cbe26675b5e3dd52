//! What one item tells about one person.

use crate::link::{Evidence, Link};
use crate::party::{Key, Party};
use crate::profile::{Dated, Profile, Source, Trust};
use crate::time::Time;

/// It is about whoever held `key` at the time.
#[derive(Clone, Debug, PartialEq)]
pub struct Sighting {
    pub key: Key,
    pub at: Time,
    pub profile: Profile,
    pub links: Vec<Link>,
    /// False for history and imports, which cause no events about messages or consent.
    pub is_news: bool,
}

impl Sighting {
    /// Files the party's spelling of the phone under their strongest key, and links the other keys to that.
    pub fn of(party: &Party, at: Time, trust: Trust) -> Option<Self> {
        let key = party.key()?;
        let profile =
            Profile { phone: party.phone.clone().map(|phone| Dated(trust, at, phone)), ..Profile::default() };
        let mut sighting = Self { key, at, profile, links: Vec::new(), is_news: trust != Trust::History };
        party.keys().skip(1).for_each(|other| sighting.link(Evidence::SeenTogether, &other));
        Some(sighting)
    }

    pub fn link(&mut self, evidence: Evidence, other: &Key) {
        if *other != self.key {
            self.links.push(Link::new(evidence, self.key.at(self.at), other.at(self.at)));
        }
    }

    pub fn creating_lead(mut self, source: Source) -> Self {
        self.profile.first_contact = Some(self.at);
        self.profile.source = Some(source);
        self.is_news = source.is_news();
        self
    }

    pub fn keys(&self) -> impl Iterator<Item = &Key> {
        [&self.key].into_iter().chain(self.links.iter().flat_map(|link| [&link.own.key, &link.other.key]))
    }
}
