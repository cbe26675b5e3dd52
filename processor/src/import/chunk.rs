//! Loads some people in one transaction.

use std::collections::{HashMap, HashSet};

use bustia_rules::link::Evidence;
use bustia_rules::party::{Key, PersonId};
use bustia_rules::phone::Phone;
use bustia_rules::profile::Source;

use super::Policy;
use super::people::Person;
use crate::ingest::{Mode, screen};
use crate::leads::crm::{self, CrmFields, Current};
use crate::leads::edit::{self, Edit};
use crate::leads::upsert::{self as leads, CrmLead, Upserted};
use crate::people::links;
use crate::postgres::locks::Lock;
use crate::postgres::{Conn, in_order};
use crate::refusal::Refused;

pub struct Loaded {
    pub result: Upserted,
    pub was_corrected: bool,
    /// For a lead that was there: how many of the row's cells differed from it, and how many still do.
    pub cells_that_differed: usize,
    pub cells_left: usize,
    /// Why each of their other numbers was not added.
    pub left_out: Vec<String>,
}

type Holders = HashMap<Key, Current>;

pub async fn load(
    conn: &Conn,
    people: &[Person],
    policy: Policy,
    mode: &Mode,
) -> anyhow::Result<Vec<Loaded>> {
    in_order!(Lock::Erasure.share_until_commit(conn), Lock::People.hold_until_commit(conn))?;
    let corrections =
        if policy.corrects_phones { correct(conn, people, mode).await? } else { HashMap::new() };

    let holders = holders_among(conn, people.iter().filter(|person| !person.other_phones.is_empty())).await?;
    let lead = |person: &Person| CrmLead {
        phone: anchor(person, &holders).clone(),
        fields: person.fields.clone(),
        consented_again: false,
    };
    let wanted: Vec<_> = people.iter().map(lead).collect();
    let anchors: Vec<_> = wanted.iter().map(|lead| Key::phone(&lead.phone)).collect();
    let before = crm::current_leads(conn, anchors.iter().collect()).await?;
    let results =
        leads::upsert_leads(conn, &Vec::from_iter(&wanted), Source::Import, policy.overwrite, mode).await?;
    let after = crm::current_leads(conn, anchors.iter().collect()).await?;

    let (bars, mut pairs, mut loaded) =
        (Bars::read(conn, people, &holders, mode).await?, Vec::new(), Vec::new());
    for ((person, lead), result) in people.iter().zip(&wanted).zip(results) {
        let mut left_out = Vec::new();
        if let Upserted::Created(id) | Upserted::Matched(id) = result {
            for other in person.phones().filter(|phone| **phone != lead.phone) {
                let holder = holders.get(&Key::phone(other));
                match bars.against(other, holder, id) {
                    Some(cause) => left_out.push(format!("+{}: {cause}", other.digits())),
                    None if holder.is_some_and(|holder| holder.id == id) => {}
                    None => pairs.push((&lead.phone, other)),
                }
            }
        }
        let correction = corrections.get(&person.line);
        let result = if let Some(Err(cause)) = correction { Upserted::Refused(cause) } else { result };
        let differences = |leads: &Holders| {
            leads.get(&Key::phone(&lead.phone)).map_or(0, |current| current.differences_from(&lead.fields))
        };
        loaded.push(Loaded {
            cells_that_differed: differences(&before),
            cells_left: differences(&after),
            result,
            was_corrected: correction.is_some_and(Result::is_ok),
            left_out,
        });
    }
    leads::add_numbers(conn, &pairs, mode).await?;
    Ok(loaded)
}

async fn holders_among(conn: &Conn, people: impl Iterator<Item = &Person>) -> diesel::QueryResult<Holders> {
    let keys: Vec<_> = people.flat_map(Person::phones).map(Key::phone).collect();
    crm::current_leads(conn, keys.iter().collect()).await
}

/// The number by which to find their lead: one whose lead has their id, else one whose lead could be theirs.
fn anchor<'a>(person: &'a Person, holders: &Holders) -> &'a Phone {
    let held_with = |id: &Option<String>| {
        person
            .phones()
            .find(|phone| holders.get(&Key::phone(phone)).is_some_and(|lead| lead.external_id == *id))
    };
    held_with(&person.fields.external_id).or_else(|| held_with(&None)).unwrap_or(&person.phone)
}

/// Moves each lead whose id is on a row that has none of its numbers. Returns how that went, by line.
async fn correct(
    conn: &Conn,
    people: &[Person],
    mode: &Mode,
) -> anyhow::Result<HashMap<usize, Result<(), &'static str>>> {
    let carriers = crm::carriers(
        conn,
        people.iter().filter_map(|person| person.fields.external_id.as_deref()).collect(),
    )
    .await?;
    let (holders, mut outcomes) = (holders_among(conn, people.iter()).await?, HashMap::new());
    for person in people {
        let Some(lead) = person.fields.external_id.as_ref().and_then(|id| carriers.get(id)) else { continue };
        if person
            .phones()
            .any(|phone| holders.get(&Key::phone(phone)).is_some_and(|holder| holder.id == *lead))
        {
            continue;
        }
        let edit = Edit {
            phone: Some(person.phone.clone()),
            consented_again: false,
            fields: CrmFields::default(),
            clears_name: false,
            clears_external_id: false,
        };
        let outcome = match edit::apply(conn, *lead, &edit, mode).await {
            Ok(_) => Ok(()),
            Err(error) => match error.downcast_ref() {
                Some(Refused::Conflict(cause)) => Err(*cause),
                _ => return Err(error),
            },
        };
        outcomes.insert(person.line, outcome);
    }
    Ok(outcomes)
}

/// What keeps a further number from joining a lead.
struct Bars {
    erased: HashSet<Key>,
    parted: HashSet<Key>,
}

impl Bars {
    async fn read(conn: &Conn, people: &[Person], holders: &Holders, mode: &Mode) -> anyhow::Result<Self> {
        let with_several = people.iter().filter(|person| !person.other_phones.is_empty());
        let keys: Vec<_> = with_several.flat_map(Person::phones).map(Key::phone).collect();
        let splits = links::around(conn, &Vec::from_iter(holders.keys()))
            .await?
            .into_iter()
            .filter(|link| link.evidence == Evidence::Split);
        Ok(Self {
            erased: screen::erased_among(conn, &keys, mode).await?,
            parted: splits.map(|link| link.own.key).collect(),
        })
    }

    fn against(&self, phone: &Phone, holder: Option<&Current>, lead: PersonId) -> Option<&'static str> {
        match holder {
            None => self.erased.contains(&Key::phone(phone)).then_some("its holder was erased"),
            Some(holder) if holder.id == lead => None,
            Some(holder) if holder.external_id.is_some() => Some("it belongs to a lead with another id"),
            Some(_) => self
                .parted
                .contains(&Key::phone(phone))
                .then_some("somebody has split it into a lead of its own"),
        }
    }
}
