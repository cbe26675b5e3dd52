//! Finds the item from which each event comes, so that events keep the order in which their webhooks arrived.

use std::collections::HashMap;

use bustia_rules::delivery_status::DeliveryStatus;
use bustia_rules::digest::Digest;
use bustia_rules::item::{Item, Record};
use bustia_rules::party::Key;
use bustia_rules::people::Person;
use bustia_rules::time::Time;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Fact<'a> {
    Content(&'a str),
    Status(&'a str, DeliveryStatus),
    MemberStatus(&'a str, &'a Key, DeliveryStatus),
    Notice(&'a Digest),
    Named(&'a Key),
    NamedAt(&'a Key, Time),
}

/// Of the items that told each fact, the one that arrived first. A batch need not be in that order, since NATS
/// redelivers earlier webhooks among later ones.
pub struct Causes<'a> {
    first: HashMap<Fact<'a>, &'a Item>,
    /// Only in a catch-up.
    later: HashMap<Fact<'a>, Vec<&'a Item>>,
}

impl<'a> Causes<'a> {
    pub fn among(items: &[&'a Item]) -> Self {
        let mut first = HashMap::new();
        for item in items {
            let named = item.keys.iter().flat_map(|key| [Fact::Named(key), Fact::NamedAt(key, item.at)]);
            for fact in named.chain(recorded_by(item)) {
                let earliest: &mut &Item = first.entry(fact).or_insert(item);
                if item.arrival.received_at < earliest.arrival.received_at {
                    *earliest = item;
                }
            }
        }
        Self { first, later: HashMap::new() }
    }

    /// A backup may have an event waiting under any copy of its cause. If a catch-up let that copy count as heard, the
    /// next restore would drop the event. So it queues the event under each.
    pub fn with_later_copies(mut self, items: &[&'a Item]) -> Self {
        for item in items {
            for fact in recorded_by(item) {
                if self.of(fact).is_some_and(|first| first.arrival.stream_seq != item.arrival.stream_seq) {
                    self.later.entry(fact).or_default().push(item);
                }
            }
        }
        self
    }

    /// The first, which is None if it is not known, and then any later copies.
    pub fn each_of(&self, fact: Fact<'a>) -> impl Iterator<Item = Option<&'a Item>> {
        let later = self.later.get(&fact).into_iter().flatten().copied().map(Some);
        std::iter::once(self.of(fact)).chain(later)
    }

    fn of(&self, fact: Fact<'a>) -> Option<&'a Item> {
        self.first.get(&fact).copied()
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

fn recorded_by(item: &Item) -> impl Iterator<Item = Fact<'_>> {
    let facts = match &item.record {
        Record::Message(message) => {
            // A copy from history makes no event, so it would make none in a catch-up either.
            let live = message.content.as_ref().filter(|content| content.is_live());
            let status = message.delivery.status.map(|status| Fact::Status(&message.wamid, status));
            [live.map(|_| Fact::Content(&message.wamid)), status]
        }
        Record::MemberStatus(row) => [Some(Fact::MemberStatus(&row.wamid, &row.member, row.status)), None],
        Record::Notice(notice) => [Some(Fact::Notice(&notice.digest)), None],
        Record::DeadLetter(_) | Record::Nothing => [None, None],
    };
    facts.into_iter().flatten()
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
