//! Leads that a CRM adds. They come through the same identities as a message would, so whoever
//! writes later is matched.

use std::collections::HashSet;

use bustia_rules::event::{Event, EventType};
use bustia_rules::item::{Item, Record};
use bustia_rules::link::Evidence;
use bustia_rules::party::{Key, Party, PersonId};
use bustia_rules::phone::Phone;
use bustia_rules::profile::{Profile, Source, Trust};
use bustia_rules::sighting::Sighting;
use bustia_rules::time::Time;

use super::crm::{self, CrmFields, Overwrite};
use crate::ingest::Locking;
use crate::ingest::announce::payloads;
use crate::ingest::{Mode, apply, screen};
use crate::people::lead_changes;
use crate::people::person_locks::Whom;
use crate::postgres::locks::Lock;
use crate::postgres::{Conn, in_order};

pub const ERASED: &str = "this person was erased; add them only if they have consented again, through the API with consented_again";

pub struct CrmLead {
    pub phone: Phone,
    pub fields: CrmFields,
    /// Lets in someone who was erased.
    pub consented_again: bool,
}

pub enum Upserted {
    Created(PersonId),
    Matched(PersonId),
    /// An earlier lead of the same call is the same person.
    Repeated,
    Refused(&'static str),
}

/// Runs in the caller's transaction. Keys and external ids must each be distinct.
pub async fn upsert_leads(
    conn: &Conn,
    leads: &[&CrmLead],
    source: Source,
    overwrite: Overwrite,
    mode: &Mode,
) -> anyhow::Result<Vec<Upserted>> {
    let keys: Vec<_> = leads.iter().map(|lead| Key::phone(&lead.phone)).collect();
    let external_ids: Vec<_> = leads.iter().filter_map(|lead| lead.fields.external_id.as_deref()).collect();
    Lock::Erasure.share_until_commit(conn).await?;
    match mode.locking {
        Locking::Everyone => Lock::People.hold_until_commit(conn).await?,
        Locking::Concerned => {
            let keys = keys.iter().collect();
            Whom { keys, external_ids: external_ids.clone(), ..Whom::default() }.hold(conn).await?;
        }
    }
    let (before, carriers) =
        in_order!(crm::current_leads(conn, keys.iter().collect()), crm::carriers(conn, external_ids))?;
    let erased = screen::erased_among(conn, &keys, mode).await?;
    let conflict = |lead: &CrmLead, key: &Key| {
        let current = before.get(key);
        if current.is_none() && erased.contains(key) && !lead.consented_again {
            return Some(ERASED);
        }
        match carriers.get(lead.fields.external_id.as_ref()?) {
            Some(living) => (Some(*living) != current.map(|lead| lead.id))
                .then_some("its id belongs to a lead with another phone"),
            None => current?.external_id.is_some().then_some("its phone belongs to a lead with another id"),
        }
    };

    let newcomers = leads
        .iter()
        .zip(&keys)
        .filter(|(lead, key)| !before.contains_key(key) && conflict(lead, key).is_none());
    let items: Vec<_> = newcomers.map(|(lead, _)| announcement(&lead.phone, source)).collect();
    apply(conn, &Vec::from_iter(&items), &Mode { emits_events: false, ..mode.clone() }).await?;
    let after = crm::current_leads(conn, keys.iter().collect()).await?;

    let existing: HashSet<_> = before.values().map(|lead| lead.id).collect();
    let (mut results, mut updates, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
    for (lead, key) in leads.iter().zip(&keys) {
        results.push(match (conflict(lead, key), after.get(key)) {
            (Some(conflict), _) => Upserted::Refused(conflict),
            (None, None) => Upserted::Refused(ERASED),
            (None, Some(current)) if !seen.insert(current.id) => Upserted::Repeated,
            (None, Some(current)) => {
                // An id that a merged lead carries stays there, and leads to the survivor.
                let external_id = lead.fields.external_id.clone().filter(|id| !carriers.contains_key(id));
                updates.push((current.id, CrmFields { external_id, ..lead.fields.clone() }));
                if before.contains_key(key) {
                    Upserted::Matched(current.id)
                } else {
                    Upserted::Created(current.id)
                }
            }
        });
    }
    // What a lead is created with is no change to it.
    let (of_old, of_new): (Vec<_>, Vec<_>) = updates.into_iter().partition(|(id, _)| existing.contains(id));
    in_order!(
        lead_changes::set_muted(conn, true),
        crm::set(conn, &of_new, overwrite),
        lead_changes::set_muted(conn, !mode.emits_events),
        crm::set(conn, &of_old, overwrite),
    )?;
    if mode.emits_events {
        // Only now, so that the event shows the CRM's own name and id.
        let created = results
            .iter()
            .filter_map(|verdict| if let Upserted::Created(id) = verdict { Some(*id) } else { None });
        let event = |id| Event { lead_id: Some(id), ..Event::new(EventType::LeadCreated, Time::now()) };
        payloads::announce(conn, &created.map(event).collect::<Vec<_>>()).await?;
    }
    Ok(results)
}

/// Makes each phone another number of the person who has the first. Runs in the caller's transaction.
pub async fn add_numbers(conn: &Conn, pairs: &[(&Phone, &Phone)], mode: &Mode) -> anyhow::Result<()> {
    let joining = |(first, other): &(&Phone, &Phone)| {
        let (key, at) = (Key::phone(other), Time::now());
        // It has no spelling of its own, so the first stays the lead's phone until they write from this one.
        let mut sighting =
            Sighting { key: key.clone(), at, profile: Profile::default(), links: Vec::new(), is_news: false };
        sighting.link(Evidence::Merged, &Key::phone(first));
        Item { keys: vec![key], sightings: vec![sighting], ..Item::new(at, Record::Nothing) }
    };
    if !pairs.is_empty() {
        apply(conn, &Vec::from_iter(&pairs.iter().map(joining).collect::<Vec<_>>()), mode).await?;
    }
    Ok(())
}

fn announcement(phone: &Phone, source: Source) -> Item {
    let party = Party { phone: Some(phone.clone()), ..Party::default() };
    let sighting =
        Sighting::of(&party, Time::now(), Trust::Typed).map(|sighting| sighting.creating_lead(source));
    Item {
        keys: party.keys().collect(),
        sightings: Vec::from_iter(sighting),
        ..Item::new(Time::now(), Record::Nothing)
    }
}
