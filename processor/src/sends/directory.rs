//! Who the recipients of some requests are. It is read for all of them at once, so a group of requests costs no more
//! statements than one does.

use std::collections::{HashMap, HashSet};

use bustia_rules::party::{Key, PersonId};
use bustia_rules::send::Address;
use bustia_rules::time::Time;
use diesel::prelude::*;
use diesel_async::RunQueryDsl;
use itertools::Itertools;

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
    /// For each lead that was named, itself or the lead that it was merged into.
    survivors: HashMap<PersonId, PersonId>,
    holders: HashMap<Key, PersonId>,
    /// Of each of those people who has a lead that is not erased.
    phones: HashMap<PersonId, Option<String>>,
    keys: HashMap<PersonId, Vec<Key>>,
    erased: HashSet<Key>,
}

impl Directory {
    pub async fn read(conn: &Conn, recipients: &[&To], mode: &Mode) -> anyhow::Result<Self> {
        let (ids, addresses): (Vec<_>, Vec<_>) = recipients.iter().partition_map(|to| match to {
            To::Lead(id) => itertools::Either::Left(*id),
            To::Address(address) => itertools::Either::Right(address.key()),
        });
        let (survivors, holders) =
            in_order!(survivors(conn, ids), lookup::holders(conn, addresses.iter().collect()))?;
        let people: Vec<_> = survivors.values().chain(holders.values()).copied().collect();
        let (phones, keys) = in_order!(phones(conn, &people), reachable_as(conn, &people))?;
        let all_keys: Vec<_> = keys.values().flatten().cloned().chain(addresses).collect();
        let erased = screen::erased_among(conn, &all_keys, mode).await?;
        Ok(Self { survivors, holders, phones, keys, erased })
    }

    pub fn resolve(&self, to: &To) -> Result<Resolved, Refused> {
        let keys_of = |person: Option<&PersonId>| self.keys.get(person?).cloned();
        match to {
            To::Lead(id) => {
                let lead = self.survivors.get(id).and_then(|survivor| self.phones.get_key_value(survivor));
                let (lead, phone) = lead.ok_or(Refused::Unusable("there is no such lead"))?;
                let keys = keys_of(Some(lead)).unwrap_or_default();
                let address = Address::of_lead(phone.as_deref(), &keys);
                let address = address.ok_or(Refused::Unusable("the lead has no phone and no user id"))?;
                Ok(Resolved { address, lead: Some(*lead), keys })
            }
            To::Address(address) => {
                let holder = self.holders.get(&address.key());
                let keys = [vec![address.key()], keys_of(holder).unwrap_or_default()].concat();
                let lead = holder.copied().filter(|person| self.phones.contains_key(person));
                if lead.is_none() && keys.iter().any(|key| self.erased.contains(key)) {
                    return Err(Refused::Conflict(crate::leads::upsert::ERASED));
                }
                Ok(Resolved { address: address.clone(), lead, keys })
            }
        }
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
