//! Giving a lead another phone. The lead moves to the new number, and the old one is freed.
//!
//! If a CRM typed the old number it was a mistake, and whoever answered there is a stranger: their messages
//! leave with it. If it came from WhatsApp, what was said on it stays with the lead.

use bustia_rules::current_phone;
use bustia_rules::decision::{self, Heir};
use bustia_rules::holders::{Earlier, Holders, Identity};
use bustia_rules::link::{End, Evidence, Link};
use bustia_rules::party::{Key, Party, PersonId};
use bustia_rules::phone::Phone;
use bustia_rules::profile::{Profile, Source, Trust};
use bustia_rules::sighting::Sighting;
use bustia_rules::time::Time;

use super::locked::Locked;
use super::{crm, decisions};
use crate::people::rows::LeadRow;
use crate::people::{lookup, phone_sightings, resolve};
use crate::postgres::Conn;
use crate::refusal::Refused;

/// A refusal has changed nothing.
pub async fn correct_phone(
    conn: &Conn,
    locked: &Locked,
    lead: &LeadRow,
    phone: &Phone,
) -> anyhow::Result<()> {
    let new = Key::phone(phone).at(Time::now());
    let is_taken = crm::current_leads(conn, vec![&new.key])
        .await?
        .values()
        .any(|other| other.id != lead.id && other.external_id.is_some());
    anyhow::ensure!(
        !is_taken,
        Refused::Conflict(
            "another lead with its own external_id has that phone; correct that lead first, or merge the two"
        )
    );

    let mut known = locked.read(conn, &[lead.id], Some(&new.key)).await?;
    let holders = &mut known.holders;
    let current = current_phone::of(&decision::identities_of(holders, lead.id), &holders.links);
    let old = current.map(|(old, _)| old.clone()).filter(|old| old.period.until == Time::END);
    if old.as_ref().is_some_and(|old| old.key == new.key) {
        return decisions::conclude(conn, locked, known, lead.id, &[], None).await.map(drop);
    }

    let leaving = match &old {
        Some(old) => free(conn, holders, lead, old, &new).await?,
        None => Vec::new(),
    };
    let choice = choice(lead, phone, new.at);
    choice.iter().for_each(|choice| holders.learn(choice));
    let staying = take_over(holders, lead.id, &new, &leaving);
    decision::unite(holders, &staying, Evidence::Corrected);
    if !leaving.is_empty() {
        decision::part(holders, lead.id, &staying, &leaving, Heir::Whoever);
    }
    decisions::conclude(conn, locked, known, lead.id, &Vec::from_iter(&choice), leaving.first())
        .await
        .map(drop)
}

/// Returns the identities that leave the lead.
async fn free(
    conn: &Conn,
    holders: &mut Holders,
    lead: &LeadRow,
    old: &Identity,
    new: &End,
) -> anyhow::Result<Vec<End>> {
    let mut past = phone_sightings::of(conn, std::slice::from_ref(&old.key)).await?;
    past.retain(|seen| old.period.contains(seen.at));
    let its_user = decision::same_whatsapp_user(holders, old);
    if past.iter().any(is_typed) && !is_confirmed(holders, lead, old, &its_user, new) {
        let leaving = decision::ends(holders, its_user);
        phone_sightings::forget_typed(conn, &old.key, old.period).await?;
        // What made it a lead was the CRM's word, unless somebody has written from it.
        let mut profile = Profile {
            first_contact: old.profile.last_inbound,
            source: None,
            chosen_at: None,
            ..old.profile.clone()
        };
        past.iter().filter(|seen| !is_typed(seen)).for_each(|seen| profile.merge(&seen.profile));
        if let Some(holder) = holders.holder_at(&old.key.at(Time::END)) {
            holder.identity.profile = profile;
        }
        return Ok(leaving);
    }

    // Up to its last use and not up to now, since a webhook that is on its way is dated before now.
    let latest = lookup::timeline(conn, Some(lead.id), None, None, Default::default(), 1)
        .await?
        .pop()
        .map(|message| message.occurred_at.into());
    let linked =
        holders.links.of(&old.key).iter().filter(|link| !link.evidence.is_decided()).map(Link::last_use);
    let last_use = linked.chain(latest).chain(old.profile.first_contact).max().unwrap_or(new.at);
    let until = old.period.nearest(last_use.min(Time(new.at.0 - 1)));
    let links = vec![Link::about(Evidence::HandedOver, old.key.at(until))];
    let handover =
        Sighting { key: old.key.clone(), at: until, profile: Profile::default(), links, is_news: false };
    resolve::learn(conn, holders, &[&handover]).await?;
    Ok(vec![old.key.at(Time(until.0 + 1))])
}

fn is_typed(seen: &Sighting) -> bool {
    seen.profile.chosen_at.is_some() || seen.profile.source.is_some_and(Source::is_typed)
}

/// Whether WhatsApp has shown that the user of a typed number is this lead's person after all: they also have
/// the new number, or came from another, or are the one whose message created the lead.
fn is_confirmed(
    holders: &Holders,
    lead: &LeadRow,
    old: &Identity,
    its_user: &[&Identity],
    new: &End,
) -> bool {
    let is_from_whatsapp = !Source::parse(&lead.source).is_some_and(Source::is_typed);
    its_user.iter().any(|identity| {
        let created_the_lead =
            identity.key != old.key && identity.profile.first_contact == Some(lead.created_at.into());
        identity.key == new.key
            || holders.links.of(&identity.key).iter().any(|link| link.evidence == Evidence::GivenUp)
            || (is_from_whatsapp && created_the_lead)
    })
}

/// It carries the lead's origin, since the identity that held that may be leaving.
fn choice(lead: &LeadRow, phone: &Phone, at: Time) -> Option<Sighting> {
    let mut choice =
        Sighting::of(&Party { phone: Some(phone.clone()), ..Party::default() }, at, Trust::Typed)?;
    choice.is_news = false;
    choice.profile.chosen_at = Some(at);
    choice.profile.first_contact = Some(lead.created_at.into());
    choice.profile.source = Source::parse(&lead.source);
    Some(choice)
}

/// Returns all that the lead has from now on: the new number, whatever else its holder has, and what does not leave.
fn take_over(holders: &mut Holders, lead: PersonId, new: &End, leaving: &[End]) -> Vec<End> {
    let stays = |identity: &&Identity| {
        !leaving.iter().any(|end| end.key == identity.key && identity.period.contains(end.at))
    };
    let keeps_nothing = !decision::identities_of(holders, lead).iter().any(stays);
    let Some(holder) = holders.holder_at(new) else { return Vec::new() };
    let other = holder.identity.person;
    if keeps_nothing {
        holder.earlier.push(Earlier { person: lead, is_lead: true, first_contact: None, opt_out: None });
    }
    let is_another = |identity: &&Identity| !(identity.key == new.key && identity.period.contains(new.at));
    let both = [lead].into_iter().chain(other).flat_map(|id| decision::identities_of(holders, id));
    decision::ends(holders, holders.identity_at(new).into_iter().chain(both.filter(is_another).filter(stays)))
}
