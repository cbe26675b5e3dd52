use proptest::option::of;
use proptest::prelude::*;
use proptest::sample::select;

use super::{redelivered, seeded, word};
use crate::decision::{self, Heir};
use crate::holders::{Holders, Identity};
use crate::link::{Evidence, Link};
use crate::link_set::LinkSet;
use crate::new_ids::NewIds;
use crate::party::{Key, Party, PersonId};
use crate::people;
use crate::phone::Phone;
use crate::profile::{Dated, Profile, Source, Trust};
use crate::sighting::Sighting;
use crate::time::Time;

/// The tables, read and written as ingest does.
#[derive(Default)]
struct Store {
    identities: Vec<Identity>,
    links: Vec<Link>,
    log: Vec<Sighting>,
    last_id: i64,
}

#[derive(Clone, Debug)]
enum Decision {
    Merge(Key, Key),
    Split(Key),
    /// The holder of the second key gets the first, a phone.
    Correct(Key, Key),
}

impl Store {
    fn read(&self, keys: &[&Key]) -> Holders {
        let holders = self.read_holders(keys);
        let more: Vec<_> =
            holders.keys_in_reach().filter(|key| holders.has_split() && !keys.contains(key)).collect();
        if more.is_empty() { holders } else { self.read(&[keys, &more].concat()) }
    }

    fn read_holders(&self, keys: &[&Key]) -> Holders {
        let people: Vec<_> =
            self.identities.iter().filter(|held| keys.contains(&&held.key)).map(|held| held.person).collect();
        let identities: Vec<_> =
            self.identities.iter().filter(|held| people.contains(&held.person)).cloned().collect();
        let links = self
            .links
            .iter()
            .filter(|link| identities.iter().any(|held| held.key == link.own.key))
            .cloned()
            .collect();
        Holders::new(identities, LinkSet::new(links))
    }

    fn learn(&mut self, holders: &mut Holders, batch: &[Sighting]) {
        for phone in holders.add_links(&Vec::from_iter(batch)) {
            holders.recut(&phone, &self.log);
        }
        batch.iter().for_each(|sighting| holders.learn(sighting));
        self.log.extend_from_slice(batch);
    }

    fn write(&mut self, mut holders: Holders) {
        let mut new_ids = NewIds::after(PersonId(self.last_id));
        for group in people::group(&mut holders) {
            for new in group.settle(&[], &holders.links, &mut new_ids).changed_identities {
                self.identities.retain(|old| (&old.key, old.period.since) != (&new.key, new.period.since));
                self.identities.push(new);
            }
        }
        self.last_id = new_ids.take().0;
        self.identities.retain(|held| !holders.obsolete.contains(&held.holding()));
        let changes = holders.links.changes();
        self.links
            .retain(|old| !changes.removed.iter().chain(&changes.written).any(|new| new.is_same_row(old)));
        self.links.extend(changes.written);
    }

    fn hear(&mut self, sightings: &[Sighting], batch_size: usize) {
        for batch in sightings.chunks(batch_size) {
            let mut holders = self.read(&batch.iter().flat_map(Sighting::keys).collect::<Vec<_>>());
            self.learn(&mut holders, batch);
            self.write(holders);
        }
    }

    fn holder(&self, key: &Key) -> Option<PersonId> {
        self.identities.iter().find(|held| held.key == *key && held.period.until == Time::END)?.person
    }

    /// None if it names somebody who is not known.
    fn decide(&mut self, decision: &Decision) -> Option<()> {
        let mut holders = self.read(&self.identities.iter().map(|held| &held.key).collect::<Vec<_>>());
        let sorted_ends = |holders: &Holders, id| {
            let mut ends = decision::ends(holders, decision::identities_of(holders, id));
            ends.sort();
            ends
        };
        match decision {
            Decision::Merge(a, b) => {
                let ends =
                    [sorted_ends(&holders, self.holder(a)?), sorted_ends(&holders, self.holder(b)?)].concat();
                decision::unite(&mut holders, &ends, Evidence::Merged);
            }
            Decision::Split(key) => {
                let id = self.holder(key)?;
                let (leaving, staying): (Vec<_>, Vec<_>) =
                    sorted_ends(&holders, id).into_iter().partition(|end| end.key == *key);
                decision::part(
                    &mut holders,
                    id,
                    staying.get(..1).and(Some(&staying))?,
                    &leaving,
                    Heir::Whoever,
                );
            }
            Decision::Correct(phone, key) => {
                let (ends, at) = (sorted_ends(&holders, self.holder(key)?), day(3));
                let links = vec![Link::about(Evidence::HandedOver, phone.at(at))];
                self.learn(
                    &mut holders,
                    &[Sighting {
                        key: phone.clone(),
                        at,
                        profile: Profile::default(),
                        links,
                        is_news: false,
                    }],
                );
                decision::unite(
                    &mut holders,
                    &[ends, vec![phone.at(Time(at.0 + 1))]].concat(),
                    Evidence::Corrected,
                );
            }
        }
        self.write(holders);
        Some(())
    }

    /// Each person as their identities, since ids and `source` depend on order.
    fn people(&self) -> Vec<Vec<String>> {
        let theirs = |one: &Identity| {
            let kin = self.identities.iter().filter(|held| held.person == one.person);
            let mut kin: Vec<_> = kin
                .map(|held| {
                    format!(
                        "{:?}",
                        (&held.key, held.period, Profile { source: None, ..held.profile.clone() })
                    )
                })
                .collect();
            kin.sort();
            kin
        };
        let mut people: Vec<_> = self.identities.iter().map(theirs).collect();
        people.sort();
        people
    }
}

/// Steps of 20 days, so that some gaps are within the grace and some are not.
fn day(step: i64) -> Time {
    Time(1_000_000).plus_days(20 * step)
}

fn phone() -> impl Strategy<Value = Phone> {
    select(&["34600000001", "34600000002"][..]).prop_map(|digits| Phone::parse(digits).unwrap())
}

fn user() -> impl Strategy<Value = Key> {
    select(&["ES.1", "ES.2", "ES.3"][..]).prop_map(Key::user)
}

fn key() -> impl Strategy<Value = Key> {
    prop_oneof![phone().prop_map(|phone| Key::phone(&phone)), user()]
}

prop_compose! {
    fn sighting()(
        party in (of(phone()), of(user())).prop_filter("nobody", |(phone, user)| phone.is_some() || user.is_some()),
        at in (0..8i64).prop_map(day),
        (trust, source) in select(&[(Trust::Live, Source::Whatsapp), (Trust::History, Source::WhatsappHistory)][..]),
        (name, account) in (word(), select(&["a", "a", "b"][..])),
        moves_to in prop::option::weighted(0.15, phone()),
    ) -> Sighting {
        let party = Party { phone: party.0, user: party.1, parent: None };
        let mut sighting = Sighting::of(&party, at, trust).unwrap().creating_lead(source);
        sighting.profile.name = Some(Dated(trust, at, name));
        if let Some((old, new)) = party.phone.zip(moves_to).filter(|(old, new)| old != new) {
            sighting.link(Evidence::NumberChange, &Key::phone(&new));
            sighting.links.push(Link::about(Evidence::GivenUp, Key::phone(&old).at(at)));
        }
        sighting.links.iter_mut().for_each(|link| link.account = account.into());
        sighting
    }
}

fn sightings() -> impl Strategy<Value = (Vec<Sighting>, Vec<Sighting>)> {
    redelivered(prop::collection::vec(sighting(), 1..9))
}

fn decision() -> impl Strategy<Value = Decision> {
    prop_oneof![
        (key(), key()).prop_map(|(a, b)| Decision::Merge(a, b)),
        key().prop_map(Decision::Split),
        (phone(), key()).prop_map(|(phone, key)| Decision::Correct(Key::phone(&phone), key)),
    ]
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn the_same_evidence_makes_the_same_people((sent, heard) in sightings(), batch_size in 1..4usize) {
        let (mut at_once, mut bit_by_bit) = (Store::default(), Store::default());
        at_once.hear(&sent, sent.len());
        bit_by_bit.hear(&heard, batch_size);
        prop_assert_eq!(at_once.people(), bit_by_bit.people());
        prop_assert!(bit_by_bit.identities.iter().all(|held| held.is_lead || held.profile.first_contact.is_none()));
    }

    #[test]
    fn so_does_evidence_that_follows_a_decision(before in sightings(), decision in decision(), after in sightings()) {
        let [one, other] = [(before.0, after.0), (before.1, after.1)].map(|(before, after)| {
            let mut store = Store::default();
            store.hear(&before, 1);
            store.decide(&decision);
            store.hear(&after, 1);
            store.people()
        });
        prop_assert_eq!(one, other);
    }

    #[test]
    fn no_redelivery_undoes_a_decision((sent, heard) in sightings(), decisions in prop::collection::vec(decision(), 1..3)) {
        let mut store = Store::default();
        store.hear(&sent, 1);
        decisions.iter().for_each(|decision| _ = store.decide(decision));
        let decided = store.people();
        store.hear(&heard, 1);
        prop_assert_eq!(store.people(), decided);
    }
}
