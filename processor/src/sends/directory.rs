//! Who the recipients of some requests are. It is read for all of them at once.

use std::collections::{HashMap, HashSet};

use bustia_rules::party::{Key, PersonId};
use bustia_rules::send::Address;
use bustia_rules::time::Time;
use diesel::prelude::*;
use diesel_async::RunQueryDsl;
use itertools::{Either, Itertools};

use crate::ingest::{Mode, screen};
use crate::people::lookup::{self, Held};
use crate::postgres::functions::coalesce;
use crate::postgres::schema::leads;
use crate::postgres::statement::statement;
use crate::postgres::{Conn, in_order};
use crate::refusal::Refused;

/// Whom a request names.
pub enum To {
    Lead(PersonId),
    Address(Address),
}

pub struct Resolved {
    pub address: Address,
    pub lead: Option<PersonId>,
    /// All that the person goes by, the address included.
    pub keys: Vec<Key>,
}

pub struct Directory {
    holders: HashMap<Key, PersonId>,
    /// For each of those who has a lead, and each lead that was named: itself, or the lead that it was merged into.
    survivors: HashMap<PersonId, PersonId>,
    /// Of each survivor that is not erased.
    phones: HashMap<PersonId, Option<String>>,
    keys: HashMap<PersonId, Vec<Key>>,
    erased: HashSet<Key>,
}

impl Directory {
    pub async fn read(conn: &Conn, recipients: &[&To], mode: &Mode) -> anyhow::Result<Self> {
        let (named, addresses): (Vec<_>, Vec<_>) = recipients.iter().partition_map(|to| match to {
            To::Lead(id) => Either::Left(*id),
            To::Address(address) => Either::Right(address.key()),
        });
        let holders = lookup::holders(conn, addresses.iter().collect()).await?;
        let survivors = survivors(conn, holders.values().copied().chain(named).collect()).await?;
        let people: Vec<_> = survivors.values().chain(holders.values()).copied().collect();
        let (phones, keys) = in_order!(phones(conn, &people), reachable_as(conn, &people))?;
        let mut directory = Self { holders, survivors, phones, keys, erased: HashSet::new() };

        // Only someone with no lead may have been erased, and only that question needs the erasure key.
        let strangers = addresses.iter().filter(|key| directory.lead_at(key).is_none());
        let their_keys: Vec<_> = strangers.flat_map(|key| directory.keys_at(key)).collect();
        if !their_keys.is_empty() {
            directory.erased = screen::erased_among(conn, &their_keys, mode).await?;
        }
        Ok(directory)
    }

    pub fn resolve(&self, to: &To) -> Result<Resolved, Refused> {
        match to {
            To::Lead(id) => {
                let lead = self.living(id).ok_or(Refused::Unusable("there is no such lead"))?;
                let keys = self.keys.get(&lead).cloned().unwrap_or_default();
                let address = Address::of_lead(self.phones.get(&lead).and_then(Option::as_deref), &keys);
                let address = address.ok_or(Refused::Unusable("the lead has no phone and no user id"))?;
                Ok(Resolved { address, lead: Some(lead), keys })
            }
            To::Address(address) => {
                let (lead, keys) = (self.lead_at(&address.key()), self.keys_at(&address.key()));
                if lead.is_none() && keys.iter().any(|key| self.erased.contains(key)) {
                    return Err(Refused::Conflict(crate::leads::upsert::ERASED));
                }
                Ok(Resolved { address: address.clone(), lead, keys })
            }
        }
    }

    fn living(&self, id: &PersonId) -> Option<PersonId> {
        self.survivors.get(id).copied().filter(|survivor| self.phones.contains_key(survivor))
    }

    fn lead_at(&self, address: &Key) -> Option<PersonId> {
        self.living(self.holders.get(address)?)
    }

    /// The address, and all that its holder goes by.
    fn keys_at(&self, address: &Key) -> Vec<Key> {
        let theirs = self.holders.get(address).and_then(|holder| self.keys.get(holder));
        [address].into_iter().chain(theirs.into_iter().flatten()).cloned().collect()
    }
}

async fn survivors(mut conn: &Conn, ids: Vec<PersonId>) -> QueryResult<HashMap<PersonId, PersonId>> {
    if ids.is_empty() {
        return Ok(HashMap::new());
    }
    let named = leads::table.filter(leads::id.eq_any(ids));
    let pairs = named.select((leads::id, coalesce(leads::merged_into, leads::id)));
    Ok(pairs.load(&mut conn).await?.into_iter().collect())
}

async fn phones(mut conn: &Conn, people: &[PersonId]) -> QueryResult<HashMap<PersonId, Option<String>>> {
    if people.is_empty() {
        return Ok(HashMap::new());
    }
    let living = leads::table.filter(leads::id.eq_any(people)).filter(leads::erased_at.is_null());
    Ok(living.select((leads::id, leads::phone)).load(&mut conn).await?.into_iter().collect())
}

async fn reachable_as(mut conn: &Conn, people: &[PersonId]) -> QueryResult<HashMap<PersonId, Vec<Key>>> {
    if people.is_empty() {
        return Ok(HashMap::new());
    }
    let reading = statement!("reachable_as").bind("people", people.to_vec()).bind("end", Time::END);
    Ok(reading
        .load::<Held>(&mut conn)
        .await?
        .into_iter()
        .map(|held| (held.person, held.key))
        .into_group_map())
}
