//! What is known about a person. Each fact carries what is needed to choose between two versions of it.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::party::{Key, Party};
use super::phone::Phone;
use super::time::{Time, earliest};

/// Stored as JSON: add fields freely, but never rename one.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Profile {
    /// Set by whatever creates a lead.
    pub first_contact: Option<Time>,
    pub source: Option<Source>,
    pub last_inbound: Option<Time>,
    pub phone: Option<Dated<Phone>>,
    pub name: Option<Dated<String>>,
    pub username: Option<Dated<String>>,
    pub address_book_name: Option<Dated<Option<String>>>,
    pub opt_out: Option<Dated<bool>>,
    pub ad: Option<Ad>,
    /// Other identities of the same person, and when each was first seen to be.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub seen_with: BTreeMap<Key, Time>,
    /// The same, for number changes. Each time counts, since a person can come back to a number.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub moved_to: BTreeSet<(Key, Time)>,
}

/// The greatest wins: by trust, then by Meta's time, then by value.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Dated<T>(pub Trust, pub Time, pub T);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Trust {
    /// A number as a person typed it.
    Typed,
    /// Mentioned beside a status.
    Aside,
    History,
    Live,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    WhatsappHistory,
    Import,
    Api,
    Whatsapp,
}

/// The least wins: the earliest, and then the one that has a click id.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Ad {
    pub at: Time,
    pub lacks_click: bool,
    pub id: Option<String>,
    pub click: Option<String>,
}

/// What one item tells about whoever held `key` at the time.
#[derive(Clone, Debug, PartialEq)]
pub struct Sighting {
    pub key: Key,
    pub at: Time,
    pub profile: Profile,
    /// The holder gave this number up.
    pub retires_key: bool,
    /// False for history and imports, which cause no events.
    pub is_news: bool,
}

impl Source {
    /// Whether a lead from here is announced.
    pub fn is_news(self) -> bool {
        matches!(self, Self::Whatsapp | Self::Api)
    }
    pub fn name(self) -> &'static str {
        match self {
            Self::WhatsappHistory => "whatsapp_history",
            Self::Import => "import",
            Self::Api => "api",
            Self::Whatsapp => "whatsapp",
        }
    }
}

impl Profile {
    pub fn merge(&mut self, other: &Self) {
        fn keep_greatest<T: Ord + Clone>(own: &mut Option<T>, other: &Option<T>) {
            if *other > *own {
                own.clone_from(other);
            }
        }
        self.first_contact = earliest(self.first_contact, other.first_contact);
        self.ad = earliest(self.ad.take(), other.ad.clone());
        keep_greatest(&mut self.source, &other.source);
        keep_greatest(&mut self.last_inbound, &other.last_inbound);
        keep_greatest(&mut self.phone, &other.phone);
        keep_greatest(&mut self.name, &other.name);
        keep_greatest(&mut self.username, &other.username);
        keep_greatest(&mut self.address_book_name, &other.address_book_name);
        keep_greatest(&mut self.opt_out, &other.opt_out);
        for (key, at) in &other.seen_with {
            match self.seen_with.get_mut(key) {
                Some(first) => *first = (*first).min(*at),
                None => drop(self.seen_with.insert(key.clone(), *at)),
            }
        }
        self.moved_to.extend(other.moved_to.iter().cloned());
    }

    pub fn links(&self) -> impl Iterator<Item = (&Key, Time)> {
        let moves = self.moved_to.iter().map(|(key, at)| (key, *at));
        self.seen_with.iter().map(|(key, at)| (key, *at)).chain(moves)
    }

    pub fn is_opted_out(&self) -> bool {
        matches!(self.opt_out, Some(Dated(.., true)))
    }
}

impl Sighting {
    /// Files the party's other identities and their spelling of the phone under their strongest key.
    pub fn of(party: &Party, at: Time, trust: Trust) -> Option<Self> {
        let mut keys = party.keys();
        let key = keys.next()?;
        let profile = Profile {
            phone: party.phone.clone().map(|phone| Dated(trust, at, phone)),
            seen_with: keys.filter(|other| *other != key).map(|other| (other, at)).collect(),
            ..Profile::default()
        };
        Some(Self { key, at, profile, retires_key: false, is_news: trust != Trust::History })
    }

    pub fn creating_lead(mut self, source: Source) -> Self {
        self.profile.first_contact = Some(self.at);
        self.profile.source = Some(source);
        self.is_news = source.is_news();
        self
    }
}
