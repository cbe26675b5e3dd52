//! Brings into a rebuilt database what never came from Meta, and so is in no webhook. It only reads the old
//! database, and each step can be repeated.

pub mod old_database;

use std::collections::{HashMap, HashSet};

use bustia_rules::holders::Identity;
use bustia_rules::item::{Item, Record};
use bustia_rules::link::{End, Evidence, Link};
use bustia_rules::party::PersonId;
use bustia_rules::profile::{Profile, Source, Trust};
use bustia_rules::sighting::Sighting;
use bustia_rules::time::Time;
use bustia_whatsapp::recorded::Recorded;
use serde::Serialize;

use self::old_database::OldLead;
use crate::events::destinations;
use crate::ingest::{self, Mode};
use crate::people::{identities, links, lookup};
use crate::postgres::locks::Lock;
use crate::postgres::{Conn, End as TenureEnd, transaction};

const AT_ONCE: i64 = 500;

#[derive(Default, Serialize)]
pub struct CarryOverReport {
    /// Those that have their old id, and all that people set on them.
    pub leads: usize,
    /// Those that proved to be one person with another, and are now merged into it.
    pub merged_leads: usize,
    /// Those that the rebuild did not make, and that nobody had touched.
    pub dropped_leads: usize,
    pub recorded_messages: usize,
    pub sends: usize,
    pub media: usize,
    pub destinations: usize,
    pub tokens: usize,
}

pub async fn run(
    old: &Conn,
    new: &mut Conn,
    mode: &Mode,
    on_progress: impl Fn(usize),
) -> anyhow::Result<CarryOverReport> {
    let mut report = CarryOverReport::default();
    // A decision can join or part leads of two pages, so all are made before any lead is matched.
    for step in [Step::Decisions, Step::Rows] {
        let mut after = PersonId(0);
        while let page @ [.., last] = old_database::leads(old, after, AT_ONCE).await?.as_slice() {
            let held = identities::of_people(old, page.iter().map(|lead| lead.id).collect()).await?;
            let work = async |new: &Conn| match step {
                Step::Decisions => decisions(old, new, page, &held, mode).await,
                Step::Rows => rows(old, new, page, &held, &mut report).await,
            };
            transaction(new, TenureEnd::Commit, work).await?;
            on_progress(page.len());
            after = last.id;
        }
    }

    let mut after = String::new();
    while let page @ [.., last] = old_database::recorded_messages(old, &after, AT_ONCE).await?.as_slice() {
        let items: Vec<_> = page.iter().cloned().map(Recorded::into_item).collect();
        transaction(new, TenureEnd::Commit, async |new| {
            ingest::apply(new, &Vec::from_iter(&items), mode).await
        })
        .await?;
        report.recorded_messages += page.len();
        after.clone_from(&last.wamid);
    }
    report.sends = old_database::copy_sends(old, new, AT_ONCE).await?;
    report.media = old_database::copy_media(old, new, AT_ONCE).await?;
    report.tokens = old_database::copy_tokens(old, new).await?;
    // Last, so that none of the above is announced.
    for destination in destinations::all(old).await? {
        report.destinations += destinations::save(new, &destination).await?;
    }
    Ok(report)
}

#[derive(Clone, Copy)]
enum Step {
    Decisions,
    Rows,
}

/// Tells the new database of the leads that people made or touched, and of their merges, splits and corrections.
async fn decisions(
    old: &Conn,
    new: &Conn,
    leads: &[OldLead],
    held: &[Identity],
    mode: &Mode,
) -> anyhow::Result<()> {
    let mut links =
        links::around(old, &held.iter().map(|identity| &identity.key).collect::<Vec<_>>()).await?;
    links.retain(|link| link.evidence.is_decided() || link.evidence == Evidence::HandedOver);
    let mut items = Vec::new();
    for lead in leads {
        let theirs = || held.iter().filter(|identity| identity.person == Some(lead.id));
        let links_of = |identity: &Identity| {
            links.iter().filter(|link| link.own.key == identity.key).cloned().collect::<Vec<_>>()
        };
        if lead.is_touched || theirs().any(|identity| !links_of(identity).is_empty()) {
            items.extend(
                theirs().map(|identity| as_typed(identity, Source::parse(&lead.source), links_of(identity))),
            );
        }
    }
    ingest::apply(new, &Vec::from_iter(&items), mode).await.map(drop)
}

/// Only that the lead exists, and a phone that somebody typed. The rest is for the webhooks to tell.
fn as_typed(identity: &Identity, source: Option<Source>, links: Vec<Link>) -> Item {
    let (End { key, at }, known) = (moment_of(identity), &identity.profile);
    let profile = Profile {
        first_contact: known.first_contact,
        source: known.first_contact.and(source),
        phone: known.phone.clone().filter(|phone| phone.0 == Trust::Typed),
        chosen_at: known.chosen_at,
        ..Profile::default()
    };
    let sighting = Sighting { key: key.clone(), at, profile, links, is_news: false };
    Item { keys: vec![key], sightings: vec![sighting], ..Item::new(at, Record::Nothing) }
}

/// A time at which the key was surely this holder's.
fn moment_of(Identity { key, period, profile, .. }: &Identity) -> End {
    key.at(period.nearest(profile.first_contact.unwrap_or_else(Time::now)))
}

/// Gives each rebuilt lead its old id and columns. It is found by the identity with which it began.
async fn rows(
    old: &Conn,
    new: &Conn,
    leads: &[OldLead],
    held: &[Identity],
    report: &mut CarryOverReport,
) -> anyhow::Result<()> {
    Lock::People.hold_until_commit(new).await?;
    let rebuilt =
        identities::around(new, &held.iter().map(|identity| &identity.key).collect::<Vec<_>>()).await?;
    let counterpart = |lead: &OldLead| {
        let theirs = held.iter().filter(|identity| identity.person == Some(lead.id));
        let End { key, at } =
            moment_of(theirs.min_by_key(|one| (one.profile.first_contact.unwrap_or(Time::END), &one.key))?);
        rebuilt.iter().find(|one| one.is_lead && one.key == key && one.period.contains(at))?.person
    };
    let pairs: Vec<_> = leads.iter().filter_map(|lead| Some((lead.id, counterpart(lead)?))).collect();
    let given_back: HashSet<_> =
        lookup::leads(old, pairs.iter().map(|(_, now)| *now).collect()).await?.into_keys().collect();

    let (mut renumbered, mut survivors) = (HashMap::new(), Vec::new());
    for (id, now) in &pairs {
        let survivor = if given_back.contains(now) { *now } else { *renumbered.entry(*now).or_insert(*id) };
        survivors.push((*id, survivor));
    }
    old_database::renumber(new, &renumbered).await?;
    old_database::copy_lead_rows(old, new, &survivors).await?;
    let merged = survivors.iter().filter(|(id, survivor)| id != survivor).count();
    report.leads += pairs.len() - merged;
    report.merged_leads += merged;
    report.dropped_leads += leads.len() - pairs.len();
    Ok(())
}
