//! Seeded conversations, and what a correct system must hold after hearing them in any order.

mod lives;

use std::collections::{BTreeMap, HashSet};

use bytes::Bytes;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::decision::Decision;
use super::item::{Item, packed, webhook};

/// Each one outranks those before it.
pub const STATUSES: [&str; 5] = ["sent", "delivered", "read", "played", "failed"];
const START: i64 = 1_780_000_000;
const PEOPLE_PER_DECISION: usize = 40;

pub struct Scenario {
    /// Each with the number of the person it is about. A person's items are together.
    items: Vec<(usize, Item)>,
    pub messages: BTreeMap<String, Expected>,
    /// Those who have a lead.
    pub leads: HashSet<usize>,
    pub dead_letters: usize,
    /// The model holds once a CRM has made these.
    pub decisions: Vec<Decision>,
    random: StdRng,
    clock: i64,
}

#[derive(Default)]
pub struct Expected {
    pub person: usize,
    pub has_content: bool,
    pub body: Option<String>,
    /// The one that stands.
    pub status: Option<&'static str>,
    /// All that Meta told of.
    pub statuses: Vec<&'static str>,
    /// It changes another message, as an edit or a reaction does.
    pub is_amendment: bool,
    /// The event that announces it, if one must.
    pub event: Option<&'static str>,
}

impl Scenario {
    pub fn new(seed: u64, people: usize) -> Self {
        Self::build(seed, people, |scenario, person| scenario.life(2 * person))
    }

    /// With corrections and splits too.
    pub fn with_decisions(seed: u64, people: usize) -> Self {
        Self::build(seed, people, |scenario, person| match person % (2 * PEOPLE_PER_DECISION) {
            0 => scenario.corrected(2 * person),
            PEOPLE_PER_DECISION => scenario.split(2 * person),
            _ => scenario.life(2 * person),
        })
    }

    fn build(seed: u64, people: usize, live: impl Fn(&mut Self, usize)) -> Self {
        let (messages, leads, random) = (BTreeMap::new(), HashSet::new(), StdRng::seed_from_u64(seed));
        let (items, decisions) = (Vec::new(), Vec::new());
        let mut scenario = Self { items, messages, leads, dead_letters: 0, decisions, random, clock: START };
        for person in 0..people {
            scenario.clock = START;
            live(&mut scenario, person);
        }
        scenario
    }

    /// Duplicated, shuffled and regrouped. No item moves more than `disorder` places, so a small one
    /// keeps a person's items close enough to race.
    pub fn webhooks(&self, seed: u64, disorder: usize) -> Vec<Bytes> {
        let mut random = StdRng::seed_from_u64(seed);
        let mut items = Vec::new();
        for (place, item) in self.items.iter().enumerate() {
            for _ in 0..if random.random_bool(0.2) { 2 } else { 1 } {
                items.push((place + random.random_range(0..disorder), item));
            }
        }
        items.sort_by_key(|(place, _)| *place);

        let (mut rest, mut webhooks) = (items.as_slice(), Vec::new());
        while !rest.is_empty() {
            let size = if random.random_bool(0.7) { 1 } else { random.random_range(2..6) };
            let group;
            (group, rest) = rest.split_at(size.min(rest.len()));
            // One list of contacts never gives a number twice, so its heir counts as its first holder.
            let people: HashSet<_> = group.iter().map(|(_, (person, _))| person / 2).collect();
            let group: Vec<_> = group.iter().map(|(_, (_, item))| item.clone()).collect();
            let are_alike =
                group.iter().all(|item| (item.field, item.list) == (group[0].field, group[0].list));
            webhooks.push(if are_alike && people.len() == group.len() {
                packed(&group)
            } else {
                webhook(&group)
            });
        }
        webhooks
    }
}
