//! Opt-outs on rows that were not loaded, because they repeat a person, conflict with a lead or are invalid.
//! Dropping the opt-out with its row would send marketing to someone who has said no.

use std::collections::BTreeSet;

use bustia_rules::item::{Item, Record};
use bustia_rules::party::{Key, Party};
use bustia_rules::phone::Phone;
use bustia_rules::profile::{Dated, Trust};
use bustia_rules::sighting::Sighting;
use bustia_rules::time::Time;

use crate::ingest::{self, Mode, screen};
use crate::leads::crm::{self, CrmFields, Overwrite};
use crate::people::lead_changes;
use crate::postgres::locks::Lock;
use crate::postgres::{Conn, in_order};

/// It is for whoever has one of these numbers, or this id.
pub struct Stop {
    pub phones: Vec<Phone>,
    pub external_id: Option<String>,
}

/// Runs in the caller's transaction.
pub async fn apply(conn: &Conn, stops: &[Stop], overwrite: Overwrite, mode: &Mode) -> anyhow::Result<()> {
    let phones: Vec<_> = stops.iter().flat_map(|stop| &stop.phones).collect();
    let keys: Vec<_> = phones.iter().copied().map(Key::phone).collect();
    let ((), (), holders, carriers) = in_order!(
        Lock::Erasure.share_until_commit(conn),
        Lock::People.hold_until_commit(conn),
        crm::current_leads(conn, keys.iter().collect()),
        crm::carriers(conn, stops.iter().filter_map(|stop| stop.external_id.as_deref()).collect()),
    )?;
    let leads: BTreeSet<_> = holders.values().map(|lead| lead.id).chain(carriers.into_values()).collect();
    let opted_out = |id| (id, CrmFields { marketing_opt_out: Some(true), ..CrmFields::default() });
    lead_changes::set_muted(conn, true).await?;
    crm::set(conn, &leads.into_iter().map(opted_out).collect::<Vec<_>>(), overwrite).await?;

    let erased = screen::erased_among(conn, &keys, mode).await?;
    let strangers =
        phones.iter().zip(&keys).filter(|(_, key)| !holders.contains_key(key) && !erased.contains(key));
    let items: Vec<_> = strangers.map(|(phone, _)| stop_without_lead(phone)).collect();
    ingest::apply(conn, &Vec::from_iter(&items), mode).await.map(drop)
}

/// A file has no date, so any choice that the customer has made counts for more.
fn stop_without_lead(phone: &Phone) -> Item {
    let party = Party { phone: Some(phone.clone()), ..Party::default() };
    let mut sightings = Vec::from_iter(Sighting::of(&party, Time::now(), Trust::Typed));
    for sighting in &mut sightings {
        sighting.profile.opt_out = Some(Dated(Trust::Typed, Time::BEGINNING, true));
    }
    Item { keys: party.keys().collect(), sightings, ..Item::new(Time::now(), Record::Nothing) }
}
