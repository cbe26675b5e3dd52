//! What is known about a person. Each fact carries what is needed to choose between two versions of it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::phone::Phone;
use crate::time::{Period, Time, earliest};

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
    /// Set only if it is another than the first.
    pub later_ad: Option<Ad>,
    /// When they last called each business number, or accepted its call.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub calls: BTreeMap<String, Time>,
    /// When a person last made this phone the lead's.
    pub chosen_at: Option<Time>,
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

impl Ad {
    fn recency(&self) -> impl Ord {
        (self.at, !self.lacks_click, &self.id, &self.click)
    }
}

impl Source {
    /// Whether a lead from here is announced.
    pub fn is_news(self) -> bool {
        matches!(self, Self::Whatsapp | Self::Api)
    }

    /// Whether its phone was typed into a CRM, and so may be a mistake.
    pub fn is_typed(self) -> bool {
        matches!(self, Self::Import | Self::Api)
    }

    pub fn parse(name: &str) -> Option<Self> {
        [Self::WhatsappHistory, Self::Import, Self::Api, Self::Whatsapp]
            .into_iter()
            .find(|one| one.name() == name)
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
        let latest_ad =
            self.last_ad().into_iter().chain(other.last_ad()).max_by_key(|ad| ad.recency()).cloned();
        self.ad = earliest(self.ad.take(), other.ad.clone());
        self.later_ad = latest_ad.filter(|ad| Some(ad) != self.ad.as_ref());
        keep_greatest(&mut self.source, &other.source);
        keep_greatest(&mut self.last_inbound, &other.last_inbound);
        keep_greatest(&mut self.phone, &other.phone);
        keep_greatest(&mut self.name, &other.name);
        keep_greatest(&mut self.username, &other.username);
        keep_greatest(&mut self.address_book_name, &other.address_book_name);
        keep_greatest(&mut self.opt_out, &other.opt_out);
        keep_greatest(&mut self.chosen_at, &other.chosen_at);
        for (number, at) in &other.calls {
            let latest = self.calls.entry(number.clone()).or_insert(*at);
            *latest = (*latest).max(*at);
        }
    }

    pub fn last_ad(&self) -> Option<&Ad> {
        self.later_ad.as_ref().or(self.ad.as_ref())
    }

    pub fn is_opted_out(&self) -> bool {
        matches!(self.opt_out, Some(Dated(.., true)))
    }

    /// The facts that are dated in the period.
    pub fn within(&self, period: Period) -> Self {
        self.redated(|at| period.contains(at).then_some(at))
    }

    /// As if every dated fact had been learnt at that time.
    pub fn as_of(&self, time: Time) -> Self {
        self.redated(|at| Some(if at == Time::BEGINNING { at } else { time }))
    }

    /// A fact from the future would beat every true one, for ever. It now loses to them all.
    pub fn distrust_future(&mut self, now: Time) {
        fn demote<T>(fact: &mut Option<Dated<T>>, now: Time) {
            if let Some(Dated(trust, at, _)) = fact.as_mut().filter(|Dated(_, at, _)| at.is_future(now)) {
                (*trust, *at) = (Trust::Aside.min(*trust), Time::BEGINNING);
            }
        }
        demote(&mut self.phone, now);
        demote(&mut self.name, now);
        demote(&mut self.username, now);
        demote(&mut self.address_book_name, now);
        demote(&mut self.opt_out, now);
        let ads = self.ad.iter_mut().chain(&mut self.later_ad).map(|ad| &mut ad.at);
        let times = self.first_contact.iter_mut().chain(&mut self.last_inbound).chain(ads);
        times.chain(self.calls.values_mut()).filter(|at| at.is_future(now)).for_each(|at| *at = now);
    }

    /// A fact is dropped if `redate` gives it no time.
    fn redated(&self, redate: impl Fn(Time) -> Option<Time>) -> Self {
        fn fact<T: Clone>(
            fact: &Option<Dated<T>>,
            redate: impl Fn(Time) -> Option<Time>,
        ) -> Option<Dated<T>> {
            let Dated(trust, at, value) = fact.as_ref()?;
            Some(Dated(*trust, redate(*at)?, value.clone()))
        }
        let first_contact = self.first_contact.and_then(&redate);
        let mut ads = self
            .ad
            .iter()
            .chain(&self.later_ad)
            .filter_map(|ad| Some(Ad { at: redate(ad.at)?, ..ad.clone() }));
        Self {
            first_contact,
            source: self.source.filter(|_| first_contact.is_some()),
            last_inbound: self.last_inbound.and_then(&redate),
            phone: fact(&self.phone, &redate),
            name: fact(&self.name, &redate),
            username: fact(&self.username, &redate),
            address_book_name: fact(&self.address_book_name, &redate),
            opt_out: fact(&self.opt_out, &redate),
            ad: ads.next(),
            later_ad: ads.next(),
            calls: self
                .calls
                .iter()
                .filter_map(|(number, at)| Some((number.clone(), redate(*at)?)))
                .collect(),
            chosen_at: self.chosen_at.and_then(&redate),
        }
    }
}
