//! Reads the identities that a transaction touches, lets the domain decide, and writes what changed. The
//! caller keeps those people locked throughout.

use std::collections::HashSet;

use bustia_rules::holders::{Holders, Holding};
use bustia_rules::link_set::{LinkChanges, LinkSet};
use bustia_rules::new_ids::NewIds;
use bustia_rules::party::{Key, PersonId};
use bustia_rules::people::{self, Group, Person};
use bustia_rules::sighting::Sighting;
use diesel::QueryResult;

use super::conversations::{self, Changes};
use super::{identities, leads, links, merges, phone_sightings};
use crate::postgres::{Conn, in_order, locks, pipeline};

pub struct Known {
    pub holders: Holders,
    pub new_ids: NewIds,
}

pub struct Decided {
    pub people: Vec<Person>,
    links: LinkChanges,
    obsolete: Vec<Holding>,
}

/// Everyone who ever held one of the keys.
pub async fn read(conn: &Conn, keys: Vec<&Key>) -> QueryResult<Known> {
    let known = read_holders(conn, keys.clone()).await?;
    if known.holders.has_split() { read_kin(conn, keys).await } else { Ok(known) }
}

/// Those too, and everyone whom their links lead to.
pub async fn read_kin(conn: &Conn, keys: Vec<&Key>) -> QueryResult<Known> {
    let mut keys: HashSet<_> = keys.into_iter().cloned().collect();
    loop {
        let (known, count) = (read_holders(conn, keys.iter().collect()).await?, keys.len());
        keys.extend(known.holders.keys_in_reach().cloned());
        if keys.len() == count {
            return Ok(known);
        }
    }
}

/// The first step of either.
pub async fn read_holders(conn: &Conn, mut keys: Vec<&Key>) -> QueryResult<Known> {
    keys.sort_unstable();
    keys.dedup();
    let (identities, links, last_used_id) = in_order!(
        identities::around(conn, &keys),
        links::around(conn, &keys),
        identities::last_used_id(conn)
    )?;
    Ok(Known { holders: Holders::new(identities, LinkSet::new(links)), new_ids: NewIds::after(last_used_id) })
}

/// It asks the database nothing, unless a phone proves to have changed hands.
pub async fn learn(conn: &Conn, holders: &mut Holders, sightings: &[&Sighting]) -> QueryResult<()> {
    let miscut = holders.add_links(sightings);
    let past = phone_sightings::of(conn, &miscut).await?;
    miscut.iter().for_each(|phone| holders.recut(phone, &past));
    sightings.iter().for_each(|sighting| holders.learn(sighting));
    Ok(())
}

/// `favourite` survives any merge.
pub async fn decide(conn: &Conn, known: Known, favourite: Option<PersonId>) -> QueryResult<Decided> {
    let Known { mut holders, mut new_ids } = known;
    let groups = people::group(&mut holders);
    let mut rivals =
        merges::rivals(conn, groups.iter().flat_map(Group::rival_leads).copied().collect()).await?;
    rivals.sort_by_key(|rival| Some(rival.id) != favourite);
    let people =
        groups.into_iter().map(|group| group.settle(&rivals, &holders.links, &mut new_ids)).collect();
    Ok(Decided { people, links: holders.links.changes(), obsolete: holders.obsolete })
}

impl Decided {
    pub fn has_merge(&self) -> bool {
        self.people.iter().any(|person| !person.absorbed.is_empty())
    }

    /// Returns the ids of the leads that were created or changed.
    pub async fn write(
        &mut self,
        conn: &Conn,
        sightings: &[&Sighting],
        changes: &Changes<'_>,
        rewrites: bool,
    ) -> QueryResult<Vec<PersonId>> {
        let identities: Vec<_> = self.people.iter().flat_map(|person| &person.changed_identities).collect();
        let all_leads = || self.people.iter().filter(|person| person.is_lead);
        let leads: Vec<_> = all_leads().filter(|person| rewrites || person.is_changed).collect();
        let merged =
            || all_leads().flat_map(|person| person.absorbed.iter().map(|absorbed| (person.id, absorbed)));
        // A new lead has no conversation that could move back. Only working one out afresh counts calls, though.
        let only_gains = |person: &&Person| person.is_new_lead && person.profile.calls.is_empty();
        let new_leads = all_leads().filter(only_gains).map(|person| person.id).collect();
        let regrouped =
            all_leads().filter(|person| person.is_regrouped && !only_gains(person)).map(|person| person.id);
        let regrouped = regrouped.chain(merged().map(|(_, absorbed)| absorbed.id)).collect();
        let choices: Vec<_> = (all_leads()
            .filter(|person| person.has_new_choice || !person.absorbed.is_empty()))
        .filter_map(|person| Some((person.id, person.profile.opt_out.as_ref()?)))
        .collect();

        let (.., changed, _, weighed, _, _) = in_order!(
            locks::stop_waiting_for_rows(conn),
            phone_sightings::add(conn, sightings),
            links::save(conn, &self.links),
            identities::delete(conn, &self.obsolete),
            identities::save(conn, &identities),
            leads::save(conn, &leads),
            pipeline::each(merged().map(|(survivor, absorbed)| merges::absorb(conn, survivor, absorbed))),
            leads::weigh_choices(conn, &choices),
            conversations::advance(conn, &changes.new_messages, new_leads),
            conversations::refresh(conn, &changes.touched, regrouped),
        )?;
        for person in &mut self.people {
            person.opt_out_changed = weighed.get(&person.id).copied().unwrap_or(person.opt_out_changed);
        }
        Ok(changed)
    }
}
