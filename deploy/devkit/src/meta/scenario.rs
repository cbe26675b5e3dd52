//! Seeded conversations, and what a correct system must hold after hearing them in any order.

use std::collections::{BTreeMap, HashSet};

use bytes::Bytes;
use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};
use serde_json::json;

use super::item::{Item, packed, webhook};
use super::person::Person;

/// Each one outranks those before it.
pub const STATUSES: [&str; 5] = ["sent", "delivered", "read", "played", "failed"];
const START: i64 = 1_780_000_000;
const DAY: i64 = 86_400;

pub struct Scenario {
    /// Each with the number of the person it is about. A person's items are together.
    items: Vec<(usize, Item)>,
    pub messages: BTreeMap<String, Expected>,
    /// Those who have a lead.
    pub leads: HashSet<usize>,
    pub dead_letters: usize,
    random: StdRng,
    clock: i64,
}

#[derive(Default)]
pub struct Expected {
    pub person: usize,
    pub has_content: bool,
    /// None where the scenario does not say.
    pub body: Option<String>,
    pub status: Option<&'static str>,
    /// The event that announces it, if one must.
    pub event: Option<&'static str>,
}

impl Scenario {
    pub fn new(seed: u64, people: usize) -> Self {
        let (messages, leads, random) = (BTreeMap::new(), HashSet::new(), StdRng::seed_from_u64(seed));
        let mut scenario = Self { items: Vec::new(), messages, leads, dead_letters: 0, random, clock: START };
        (0..people).for_each(|person| scenario.life(2 * person));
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

    /// `who + 1` is free for a stranger who inherits their number.
    fn life(&mut self, who: usize) {
        self.clock = START;
        let spellings =
            *[["346", "346"], ["551187", "5511987"], ["525512", "5215512"], ["541141", "5491141"]]
                .choose(&mut self.random)
                .unwrap();
        let width = if spellings[0] == "346" { 8 } else { 6 };
        let [phone, respelt] = spellings.map(|prefix| Person::phone(&format!("{prefix}{who:0width$}")));
        let user_id = format!("ES.{who}");
        match self.random.random_range(0..6) {
            0 => self.converse(who, &[phone, respelt]),
            1 => self.converse(who, &[Person::user(&user_id)]),
            2 => self.campaign(who, &phone.with_user_id(&user_id)),
            3 | 4 => {
                // Two leads, until one status shows that they are one person.
                self.converse(who, &[phone.clone(), respelt]);
                self.converse(who, &[Person::user(&user_id)]);
                self.campaign(who, &phone.with_user_id(&user_id));
            }
            _ => {
                let old = if self.random.random() { phone.with_user_id(&user_id) } else { phone.clone() };
                let new = Person::phone(&format!("447{who:09}")).with_user_id(&format!("GB.{who}"));
                self.converse(who, std::slice::from_ref(&old));
                let (key, at) = self.next();
                self.content(who, old.moves_to(&key, at, &new), None, Some("message.received"));
                self.converse(who, &[new]);
                self.clock += 40 * DAY;
                self.converse(who + 1, &[phone]);
            }
        }
    }

    fn converse(&mut self, who: usize, faces: &[Person]) {
        for turn in 0..self.random.random_range(1..5) {
            let face = faces.choose(&mut self.random).unwrap().named(&format!("Customer {who}.{turn}"));
            let (key, at) = self.next();
            let mut body = format!("Hola, señal {key} 👋");
            let mut text = face.text(&key, at, &body);
            let (other_key, later) = self.next();
            match self.random.random_range(0..12) {
                0 => self.items.push((who, face.placeholder(&key, at))),
                1 => self.items.push((who, face.history(std::slice::from_ref(&text)))),
                2 => {
                    body = format!("Edited {key}");
                    self.content(who, face.edit(&other_key, later, text.wamid(), &body), None, None);
                }
                3 => {
                    let reaction = json!({"message_id": text.wamid(), "emoji": "👍"});
                    self.content(who, face.message(&other_key, later, "reaction", reaction), None, None);
                }
                4 => self.content(
                    who,
                    face.echo(&other_key, later, "Thanks"),
                    Some("Thanks"),
                    Some("message.sent"),
                ),
                5 => self.items.push((who, face.preference(later, ["stop", "resume"][turn % 2]))),
                6 => {
                    text = text.with("referral", json!({"source_id": format!("ad-{key}"), "ctwa_clid": key}))
                }
                7 => {
                    self.items.push((who, face.text(&other_key, later, &other_key).without("id")));
                    self.dead_letters += 1;
                }
                _ => self.campaign(who, &face),
            }
            self.content(who, text, Some(&body), Some("message.received"));
        }
    }

    /// A message that another tool sent, of which only some statuses come.
    fn campaign(&mut self, who: usize, face: &Person) {
        let (key, at) = self.next();
        let mut ranks = [0, 0, 1, 1, 2, 2, 3, 4];
        let count = self.random.random_range(1..5);
        let (ranks, _) = ranks.partial_shuffle(&mut self.random, count);
        self.items
            .extend(ranks.iter().map(|rank| (who, face.status(&key, at + *rank as i64, STATUSES[*rank]))));
        let status = ranks.iter().max().map(|rank| STATUSES[*rank]);
        self.messages.insert(face.wamid(&key), Expected { person: who, status, ..Expected::default() });
    }

    fn content(&mut self, who: usize, item: Item, body: Option<&str>, event: Option<&'static str>) {
        let expected =
            Expected { person: who, has_content: true, body: body.map(Into::into), status: None, event };
        self.messages.insert(item.wamid().into(), expected);
        self.leads.insert(who);
        self.items.push((who, item));
    }

    /// A new key, and a time that often ties with the last.
    fn next(&mut self) -> (String, i64) {
        self.clock += self.random.random_range(0..3);
        (format!("{:x}", self.random.random::<u64>()), self.clock)
    }
}
