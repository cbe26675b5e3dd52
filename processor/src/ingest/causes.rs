//! Finds the item from which each event comes, so that events keep the order in which their webhooks arrived.

use std::collections::HashMap;

use crate::domain::delivery_status::DeliveryStatus;
use crate::domain::item::{Item, Record};
use crate::domain::party::Key;
use crate::domain::people::Person;
use crate::domain::time::Time;

#[derive(PartialEq, Eq, Hash)]
pub enum Fact<'a> {
    Content(&'a str),
    Status(&'a str, DeliveryStatus),
    MemberStatus(&'a str, &'a Key, DeliveryStatus),
    Named(&'a Key),
    NamedAt(&'a Key, Time),
}

/// The first item that told each fact.
pub struct Causes<'a>(HashMap<Fact<'a>, &'a Item>);

impl<'a> Causes<'a> {
    pub fn among(items: &[&'a Item]) -> Self {
        let mut first = HashMap::new();
        for item in items {
            let mut facts: Vec<_> =
                item.keys.iter().flat_map(|key| [Fact::Named(key), Fact::NamedAt(key, item.at)]).collect();
            match &item.record {
                Record::Message(message) => {
                    facts.extend(message.content.as_ref().map(|_| Fact::Content(&message.wamid)));
                    facts.extend(message.delivery.status.map(|status| Fact::Status(&message.wamid, status)));
                }
                Record::MemberStatus(row) => {
                    facts.push(Fact::MemberStatus(&row.wamid, &row.member, row.status))
                }
                Record::Notice(_) | Record::DeadLetter(_) | Record::Nothing => {}
            }
            for fact in facts {
                first.entry(fact).or_insert(*item);
            }
        }
        Self(first)
    }

    pub fn of(&self, fact: Fact<'a>) -> Option<&'a Item> {
        self.0.get(&fact).copied()
    }

    /// The person's item that is dated `at`, or else their first.
    pub fn of_person(&self, person: &'a Person, at: Option<Time>) -> Option<&'a Item> {
        let keys = || person.changed_identities.iter().map(|identity| &identity.key);
        let dated = keys().find_map(|key| self.of(Fact::NamedAt(key, at?)));
        dated.or_else(|| {
            keys().filter_map(|key| self.of(Fact::Named(key))).min_by_key(|item| item.arrival.received_at)
        })
    }
}
