//! Merges and splits that a person asks for. Each runs in the caller's transaction.

use bustia_rules::decision::{self, Heir};
use bustia_rules::event::{Event, EventType, Particulars, Split};
use bustia_rules::holders::{Holders, Identity};
use bustia_rules::link::{End, Evidence};
use bustia_rules::party::{Key, PersonId};
use bustia_rules::phone::Phone;
use bustia_rules::sighting::Sighting;
use bustia_rules::time::Time;

use super::locked::Locked;
use crate::ingest::announce::{events, outbox, payloads};
use crate::people::conversations::Changes;
use crate::people::locking::NeedsEveryone;
use crate::people::resolve::{self, Known};
use crate::people::rows::LeadRow;
use crate::people::{lookup, merges};
use crate::postgres::Conn;
use crate::refusal::Refused;

/// What a split takes out of a lead.
#[derive(Clone, Debug)]
pub enum Part {
    Merged(PersonId),
    Key(Key),
}

/// The two sides of a split.
struct Sides<'a> {
    staying: Vec<&'a Identity>,
    leaving: Vec<&'a Identity>,
}

/// Returns the survivor, which is `id` or the lead that `id` was merged into. Repeating it changes nothing.
pub async fn merge(conn: &Conn, id: PersonId, other_id: PersonId) -> anyhow::Result<PersonId> {
    anyhow::ensure!(id != other_id, Refused::Conflict("a lead cannot be merged with itself"));
    let locked = Locked::everyone(conn).await?;
    let lead = living(conn, id).await?.id;
    let other = lookup::living(conn, other_id).await?.ok_or(Refused::NoSuchOther(other_id))?.id;
    if lead != other {
        let mut known = locked.read(conn, &[lead, other], None).await?;
        let both = [lead, other].into_iter().flat_map(|id| decision::identities_of(&known.holders, id));
        let ends = decision::ends(&known.holders, both);
        decision::unite(&mut known.holders, &ends, Evidence::Merged);
        conclude(conn, &locked, known, lead, &[], None).await?;
    }
    Ok(lead)
}

/// Returns the lead that was split off.
pub async fn split(conn: &Conn, id: PersonId, part: &Part) -> anyhow::Result<PersonId> {
    let locked = Locked::everyone(conn).await?;
    let lead = living(conn, id).await?;
    let mut known = locked.read(conn, &[lead.id], None).await?;
    let own = decision::identities_of(&known.holders, lead.id);
    let (sides, heir, created_at) = match part {
        Part::Key(key) => {
            let (leaving, staying) = own.into_iter().partition(|identity| identity.key == *key);
            (Sides { staying, leaving }, Heir::Whoever, Time::now())
        }
        Part::Merged(id) => {
            let merged = lookup::leads(conn, vec![*id])
                .await?
                .remove(id)
                .filter(|row| row.merged_into == Some(lead.id));
            let merged = merged.ok_or(Refused::Conflict("that lead is not merged into this one"))?;
            let sides = sides_of_merge(&known.holders, own, &merged, &merges::journal(conn, lead.id).await?);
            (sides, Heir::Revived(*id), merged.created_at.into())
        }
    };
    anyhow::ensure!(
        !sides.leaving.is_empty(),
        Refused::Conflict("the lead has no such identity; split by a phone or a user id that it has")
    );
    anyhow::ensure!(
        !sides.staying.is_empty(),
        Refused::Conflict("that would leave the lead with no phone and no user id")
    );

    let [staying, leaving] = [sides.staying, sides.leaving].map(|side| decision::ends(&known.holders, side));
    decision::part(&mut known.holders, lead.id, &staying, &leaving, heir);
    decision::ensure_first_contact(&mut known.holders, &staying, lead.created_at.into());
    decision::ensure_first_contact(&mut known.holders, &leaving, created_at);
    if let Heir::Revived(id) = heir {
        merges::undo(conn, lead.id, id).await?;
        outbox::take_back(conn, id).await?;
    }
    conclude(conn, &locked, known, lead.id, &[], leaving.first())
        .await?
        .ok_or_else(|| anyhow::anyhow!("the split made no lead"))
}

/// An identity that the lead has gained since is on neither side, and follows its links.
fn sides_of_merge<'a>(
    holders: &'a Holders,
    own: Vec<&'a Identity>,
    merged: &LeadRow,
    journal: &[merges::Entry],
) -> Sides<'a> {
    let Some(entry) = journal.iter().find(|entry| entry.absorbed == merged.id) else {
        return sides_without_journal(holders, own, merged);
    };
    let was_its = |identity: &&Identity| {
        identity.is_among(&entry.its_identities.0) && !identity.is_among(&entry.survivors_identities.0)
    };
    let (leaving, others): (Vec<_>, Vec<_>) = own.into_iter().partition(was_its);
    let is_recorded = |identity: &&Identity| {
        journal.iter().any(|entry| {
            identity.is_among(&entry.its_identities.0) || identity.is_among(&entry.survivors_identities.0)
        })
    };
    let recorded: Vec<_> = others.iter().copied().filter(is_recorded).collect();
    Sides { staying: if recorded.is_empty() { others } else { recorded }, leaving }
}

/// A merge from before there was a journal left only the merged lead's row. It gets back the phone in that row,
/// with the user ids that were seen with it if the survivor has more; or, if it had no phone, the only user id.
fn sides_without_journal<'a>(holders: &'a Holders, own: Vec<&'a Identity>, merged: &LeadRow) -> Sides<'a> {
    let Some(phone) = merged.phone.as_deref().and_then(Phone::parse).as_ref().map(Key::phone) else {
        let (staying, users): (Vec<_>, Vec<_>) =
            own.into_iter().partition(|identity| identity.key.is_phone());
        return Sides { staying, leaving: if users.len() == 1 { users } else { Vec::new() } };
    };
    let seen_with = holders.links.of(&phone).iter().filter(|link| link.evidence == Evidence::Inherited);
    let mut keys: Vec<_> = seen_with.map(|link| &link.other.key).chain([&phone]).collect();
    if own.iter().all(|identity| keys.contains(&&identity.key)) {
        keys = vec![&phone];
    }
    let (leaving, staying) = own.into_iter().partition(|identity| keys.contains(&&identity.key));
    Sides { staying, leaving }
}

pub(super) async fn living(conn: &Conn, id: PersonId) -> anyhow::Result<LeadRow> {
    Ok(lookup::living(conn, id).await?.ok_or(Refused::NoSuchLead(id))?)
}

/// Writes what was decided about `lead`, and announces it. Returns the lead of `parted`, if it has one.
pub(super) async fn conclude(
    conn: &Conn,
    locked: &Locked,
    known: Known,
    lead: PersonId,
    sightings: &[&Sighting],
    parted: Option<&End>,
) -> anyhow::Result<Option<PersonId>> {
    let mut decided = resolve::decide(conn, known, Some(lead)).await?;
    anyhow::ensure!(matches!(locked, Locked::Everyone) || !decided.has_merge(), NeedsEveryone);
    decided.write(conn, sightings, &Changes::default(), true).await?;

    let is_parted = |identity: &&Identity| {
        parted.is_some_and(|end| identity.key == end.key && identity.period.contains(end.at))
    };
    let leads = decided.people.iter().filter(|person| person.is_lead);
    let split_id = leads
        .flat_map(|person| &person.changed_identities)
        .find(is_parted)
        .and_then(|identity| identity.person);
    let split_off = lookup::leads(conn, Vec::from_iter(split_id)).await?;
    let splits = split_off.values().map(|row| Event {
        lead_id: Some(lead),
        particulars: Some(Particulars::Split(Split {
            split_id: row.id,
            split_external_id: row.external_id.as_deref(),
        })),
        ..Event::new(EventType::LeadSplit, Time::now())
    });
    let events: Vec<_> = decided.people.iter().flat_map(events::about_person).chain(splits).collect();
    outbox::regroup(conn, events::regrouped(&decided.people)).await?;
    payloads::announce(conn, &events).await?;
    Ok(split_id)
}
