//! Reads the identities that a batch touches, lets the domain decide, and writes what changed.

use diesel::QueryResult;

use crate::domain::holders::{Holders, Identity};
use crate::domain::party::PersonId;
use crate::domain::people::{self, Group, Person};
use crate::domain::profile::Sighting;
use crate::store::{Conn, identities, in_order, leads, locks, pipeline};

pub struct Known {
    identities: Vec<Identity>,
    past_sightings: Vec<Sighting>,
    last_used_id: PersonId,
}

pub async fn read(conn: &Conn, sightings: &[&Sighting]) -> QueryResult<Known> {
    let linked = sightings.iter().flat_map(|sighting| sighting.profile.links().map(|(key, _)| key));
    let mut keys: Vec<_> = sightings.iter().map(|sighting| &sighting.key).chain(linked).collect();
    keys.sort_unstable();
    keys.dedup();
    let retired = sightings.iter().filter(|sighting| sighting.retires_key).map(|sighting| &sighting.key);
    let (identities, mut past_sightings, last_used_id) = in_order!(
        identities::around(conn, keys),
        identities::phone_sightings(conn, retired.collect()),
        identities::last_used_id(conn),
    )?;
    // The log already holds this batch's own sightings, which are not the past.
    past_sightings.retain(|past| {
        !sightings.iter().any(|own| own.at == past.at && own.key == past.key && own.profile == past.profile)
    });
    Ok(Known { identities, past_sightings, last_used_id })
}

pub async fn decide(conn: &Conn, mut known: Known, sightings: &[&Sighting]) -> QueryResult<Vec<Person>> {
    let groups = people::group(Holders::after(known.identities, &known.past_sightings, sightings));
    let standing =
        leads::standing(conn, groups.iter().flat_map(Group::rival_leads).copied().collect()).await?;
    Ok(groups.into_iter().map(|group| group.settle(&standing, &mut known.last_used_id)).collect())
}

/// Returns the ids of the leads that were created or changed.
pub async fn write(conn: &Conn, people: &[Person], rewrites: bool) -> QueryResult<Vec<PersonId>> {
    let identities: Vec<_> = people.iter().flat_map(|person| &person.changed_identities).collect();
    let leads: Vec<_> =
        people.iter().filter(|person| person.is_lead && (rewrites || person.is_changed)).collect();
    let merges =
        people.iter().flat_map(|person| person.absorbed.iter().map(|absorbed| (person.id, *absorbed)));
    let ((), _, changed) = in_order!(
        locks::stop_waiting_for_rows(conn),
        identities::save(conn, &identities),
        leads::save(conn, &leads),
    )?;
    pipeline::each(merges.map(|(survivor, absorbed)| leads::absorb(conn, survivor, absorbed))).await?;
    Ok(changed)
}
