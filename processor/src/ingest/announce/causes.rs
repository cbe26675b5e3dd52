//! Finds the item from which each event comes, so that events keep the order in which their webhooks arrived.

use std::collections::HashMap;

use bustia_rules::delivery_status::DeliveryStatus;
use bustia_rules::item::{Item, Record};
use bustia_rules::party::Key;
use bustia_rules::people::Person;
use bustia_rules::time::Time;

#[derive(PartialEq, Eq, Hash)]
pub enum Fact<'a> {
    Content(&'a str),
    Status(&'a str, DeliveryStatus),
    MemberStatus(&'a str, &'a Key, DeliveryStatus),
    Named(&'a Key),
    NamedAt(&'a Key, Time),
}

/// Of the items that told each fact, the one that arrived first. A batch need not be in that order, since NATS
/// redelivers earlier webhooks among later ones.
pub struct Causes<'a>(HashMap<Fact<'a>, &'a Item>);

impl<'a> Causes<'a> {
    pub fn among(items: &[&'a Item]) -> Self {
        let mut first = HashMap::new();
        for item in items {
            let mut facts: Vec<_> =
                item.keys.iter().flat_map(|key| [Fact::Named(key), Fact::NamedAt(key, item.at)]).collect();
            match &item.record {
                Record::Message(message) => {
                    // A copy from history makes no event, so it would make none in a catch-up either.
                    let live = message.content.as_ref().filter(|content| content.is_live());
                    facts.extend(live.map(|_| Fact::Content(&message.wamid)));
                    facts.extend(message.delivery.status.map(|status| Fact::Status(&message.wamid, status)));
                }
                Record::MemberStatus(row) => {
                    facts.push(Fact::MemberStatus(&row.wamid, &row.member, row.status))
                }
                Record::Notice(_) | Record::DeadLetter(_) | Record::Nothing => {}
            }
            for fact in facts {
                let earliest: &mut &Item = first.entry(fact).or_insert(item);
                if item.arrival.received_at < earliest.arrival.received_at {
                    *earliest = item;
                }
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_cause_is_the_copy_that_arrived_first_wherever_it_is_in_the_batch() {
        let message = json!({"id": "wamid.1", "from": "34600000001", "type": "text", "text": {"body": "hi"}});
        let change = json!({"field": "messages", "value": {"messages": [message]}});
        let body = json!({"entry": [{"id": "1", "changes": [change]}]}).to_string();
        let [earlier, later] = [1_800_000_000, 1_800_000_001]
            .map(|seconds| bustia_whatsapp::parse(body.as_bytes(), Time(seconds)).remove(0));

        for batch in [[&earlier, &later], [&later, &earlier]] {
            let cause = Causes::among(&batch).of(Fact::Content("wamid.1"));
            assert_eq!(cause.map(|item| item.arrival.received_at), Some(earlier.arrival.received_at));
        }
    }
}
