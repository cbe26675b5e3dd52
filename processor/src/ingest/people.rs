//! Reads the identities that a batch touches, lets the domain decide, and writes what changed.

use diesel::QueryResult;
use futures_util::future::try_join_all;
use futures_util::try_join;

use crate::domain::holders::{Holders, Identity};
use crate::domain::people::{self, Group, Person};
use crate::domain::profile::Sighting;
use crate::store::{Conn, identities, leads, locks};

pub struct Known {
    identities: Vec<Identity>,
    past_sightings: Vec<Sighting>,
    last_used_id: i64,
}

pub async fn read(conn: &Conn, sightings: &[&Sighting]) -> QueryResult<Known> {
    let linked = sightings.iter().flat_map(|sighting| sighting.profile.links().map(|(key, _)| key));
    let mut keys: Vec<_> = sightings.iter().map(|sighting| &sighting.key).chain(linked).collect();
    keys.sort_unstable();
    keys.dedup();
    let retired = sightings.iter().filter(|sighting| sighting.retires_key).map(|sighting| &sighting.key);
    let (identities, mut past_sightings, last_used_id) = try_join!(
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
pub async fn write(conn: &Conn, people: &[Person], rewrites: bool) -> QueryResult<Vec<i64>> {
    let identities: Vec<_> = people.iter().flat_map(|person| &person.changed_identities).collect();
    let leads: Vec<_> =
        people.iter().filter(|person| person.is_lead && (rewrites || person.is_changed)).collect();
    let merges =
        people.iter().flat_map(|person| person.absorbed.iter().map(|absorbed| (person.id, *absorbed)));
    let ((), _, changed) = try_join!(
        locks::stop_waiting_for_rows(conn),
        identities::save(conn, &identities),
        leads::save(conn, &leads)
    )?;
    try_join_all(merges.map(|(survivor, absorbed)| leads::absorb(conn, survivor, absorbed))).await?;
    Ok(changed)
}
