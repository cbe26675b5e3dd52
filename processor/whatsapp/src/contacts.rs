//! Matches an item to its entry in `value.contacts`, which holds names and further identities.

use std::collections::HashMap;

use bustia_rules::party::{Key, Party};
use bustia_rules::phone::Phone;
use serde_json::Value;

use crate::json::Lenient;
use crate::mentions;

#[derive(Default)]
pub struct Contacts {
    all: Vec<Contact>,
    /// Only built for several contacts, where a scan for each item would be quadratic.
    by_key: HashMap<Key, usize>,
    item_count: usize,
    /// Whether there is one contact, and all the items are messages from one sender.
    has_one_sender: bool,
}

pub struct Contact {
    party: Party,
    json: Value,
}

impl Contact {
    pub fn phone(&self) -> Option<&Phone> {
        self.party.phone.as_ref()
    }

    pub fn name(&self) -> Option<String> {
        self.json.at("profile").name("name")
    }

    pub fn username(&self) -> Option<String> {
        self.json.at("profile").name("username").or_else(|| self.json.name("username"))
    }
}

impl Contacts {
    pub fn new(list: Value, item_count: usize, has_one_sender: impl FnOnce() -> bool) -> Self {
        let Value::Array(list) = list else { return Self::default() };
        let contact =
            |json: Value| Contact { party: json.party(&["wa_id"], &["user_id"], &["parent_user_id"]), json };
        let all: Vec<_> = list.into_iter().map(contact).collect();
        let indexed = all.iter().enumerate().filter(|_| all.len() > 1);
        let by_key =
            indexed.flat_map(|(index, contact)| contact.party.keys().map(move |key| (key, index))).collect();
        Self { has_one_sender: all.len() == 1 && has_one_sender(), all, by_key, item_count }
    }

    /// Adds the identities that the contact has and the item lacks.
    pub fn complete(&self, party: Party) -> (Party, Option<&Contact>) {
        let contact = match self.all.as_slice() {
            [only] => {
                let shares_a_key = || party.keys().any(|key| only.party.keys().any(|own| own == key));
                // With no key in common, a guess is safe only where there is nobody else to mean.
                let is_the_only_pair = self.item_count == 1 && !party.contradicts(&only.party);
                (is_the_only_pair || party.is_unknown() || shares_a_key()).then_some(only)
            }
            all => party.keys().find_map(|key| all.get(*self.by_key.get(&key)?)),
        };
        (contact.iter().fold(party, |party, contact| party.or(&contact.party)), contact)
    }

    /// Meta warns that `from` and `wa_id` can differ, so the only contact is the only sender whatever its phone.
    pub fn complete_sender(&self, sender: Party) -> (Party, Option<&Contact>) {
        let has_same_user =
            |only: &&Contact| !Party { phone: None, ..sender.clone() }.contradicts(&only.party);
        match self.all.first().filter(|_| self.has_one_sender).filter(has_same_user) {
            Some(only) => (sender.or(&only.party), Some(only)),
            None => self.complete(sender),
        }
    }

    /// The contacts that a parked item may need when it is retried.
    pub fn named_in(&self, raw: &str) -> Vec<&Value> {
        let keys = mentions::find(raw);
        let mut named: Vec<usize> = match self.all.as_slice() {
            [only]
                if self.item_count == 1
                    || self.has_one_sender
                    || only.party.keys().any(|key| keys.contains(&key)) =>
            {
                vec![0]
            }
            _ => keys.iter().filter_map(|key| self.by_key.get(key).copied()).collect(),
        };
        named.sort_unstable();
        named.dedup();
        named.into_iter().filter_map(|index| self.all.get(index)).map(|contact| &contact.json).collect()
    }
}
