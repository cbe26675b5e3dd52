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
use crate::people::rows::LeadRow;
use crate::postgres::Conn;
use crate::postgres::statement::statement;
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
    /// For each of those, and each lead that was named: the living lead that the id stands for.
    leads: HashMap<PersonId, LeadRow>,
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
        let leads = lookup::living_by_id(conn, holders.values().copied().chain(named).collect()).await?;
        let people: Vec<_> = leads.values().map(|lead| lead.id).chain(holders.values().copied()).collect();
        let keys = reachable_as(conn, &people).await?;
        let mut directory = Self { holders, leads, keys, erased: HashSet::new() };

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
                let lead = self.leads.get(id).ok_or(Refused::Unusable("there is no such lead"))?;
                let keys = self.keys.get(&lead.id).cloned().unwrap_or_default();
                let address = Address::of_lead(lead.phone.as_deref(), &keys);
                let address = address.ok_or(Refused::Unusable("the lead has no phone and no user id"))?;
                Ok(Resolved { address, lead: Some(lead.id), keys })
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

    fn lead_at(&self, address: &Key) -> Option<PersonId> {
        Some(self.leads.get(self.holders.get(address)?)?.id)
    }

    /// The address, and all that its holder goes by.
    fn keys_at(&self, address: &Key) -> Vec<Key> {
        let theirs = self.holders.get(address).and_then(|holder| self.keys.get(holder));
        [address].into_iter().chain(theirs.into_iter().flatten()).cloned().collect()
    }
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
