//! What a person decides about who is who. Each decision becomes links that outrank Meta's, so no redelivery
//! or replay undoes it.

use crate::holders::{Holders, Identity};
use crate::kinship;
use crate::link::{End, Evidence, Link};
use crate::party::PersonId;
use crate::time::Time;

/// Whose the identities that leave a lead become.
#[derive(Clone, Copy)]
pub enum Heir {
    /// The lead that they were before a merge.
    Revived(PersonId),
    /// A new person, who has a lead only if they have a first contact.
    Whoever,
}

pub fn identities_of(holders: &Holders, lead: PersonId) -> Vec<&Identity> {
    let theirs =
        holders.all.iter().filter(|holder| holder.earlier.iter().any(|earlier| earlier.person == lead));
    theirs.map(|holder| &holder.identity).collect()
}

/// Names each identity by a time at which its holder is known to have had it, so that the name still means
/// them if the phone later proves to have changed hands.
pub fn ends<'a>(holders: &Holders, identities: impl IntoIterator<Item = &'a Identity>) -> Vec<End> {
    let end = |identity: &Identity| {
        let linked = holders.links.of(&identity.key).iter().map(|link| link.own.at);
        let known =
            linked.chain(identity.profile.first_contact).filter(|at| identity.period.contains(*at)).min();
        identity.key.at(known.unwrap_or_else(|| identity.period.nearest(Time::now())))
    };
    identities.into_iter().map(end).collect()
}

/// Makes them one person, and withdraws any split among them.
pub fn unite(holders: &mut Holders, ends: &[End], evidence: Evidence) {
    let members: Vec<_> = ends.iter().filter_map(|end| holders.find(end)).collect();
    let is_member = |end: &End| holders.find(end).is_some_and(|index| members.contains(&index));
    let is_veto =
        |link: &&Link| link.evidence == Evidence::Split && is_member(&link.own) && is_member(&link.other);
    for veto in holders.links.iter().filter(is_veto).cloned().collect::<Vec<_>>() {
        holders.links.remove(&veto);
    }
    if let Some((first, others)) = ends.split_first() {
        others.iter().for_each(|other| decide(holders, evidence, first, other));
    }
}

/// Makes them two people. An identity of `lead` that is in neither list goes where its links take it.
pub fn part(holders: &mut Holders, lead: PersonId, staying: &[End], leaving: &[End], heir: Heir) {
    unite(holders, staying, Evidence::Merged);
    unite(holders, leaving, Evidence::Merged);
    for (stays, leaves) in staying.iter().flat_map(|stays| leaving.iter().map(move |leaves| (stays, leaves)))
    {
        // Filed under both sides, so that whoever reads either of them learns of it.
        for (own, other) in [(stays.clone(), leaves.clone()), (leaves.clone(), stays.clone())] {
            holders.links.add(&Link {
                evidence: Evidence::Split,
                own,
                other,
                account: String::new(),
                last_at: Time::now(),
            });
        }
    }

    let labels = kinship::labels(holders, |_| true);
    let label_of = |ends: &[End]| labels.get(holders.find(ends.first()?)?).copied();
    let (staying_label, leaving_label) = (label_of(staying), label_of(leaving));
    for (holder, label) in holders.all.iter_mut().zip(labels.iter().copied().map(Some)) {
        let owner = match heir {
            _ if label == staying_label => Some(lead),
            _ if label != leaving_label => continue,
            Heir::Revived(id) => Some(id),
            Heir::Whoever => None,
        };
        holder.is_moved = true;
        match owner {
            Some(id) => {
                holder.earlier.iter_mut().filter(|one| one.person == lead).for_each(|one| one.person = id)
            }
            None => holder.earlier.retain(|one| one.person != lead),
        }
    }
}

/// A lead needs a time of creation, and all that gave it one may have gone to the other side of a split.
pub fn ensure_first_contact(holders: &mut Holders, ends: &[End], at: Time) {
    let has_one =
        |end: &End| Some(holders.all.get(holders.find(end)?)?.identity.profile.first_contact.is_some());
    if !ends.iter().any(|end| has_one(end) == Some(true))
        && let Some(holder) = ends.first().and_then(|end| holders.holder_at(end))
    {
        (holder.identity.profile.first_contact, holder.is_changed) = (Some(at), true);
    }
}

/// The identities that Meta's evidence alone joins to this one, and itself.
pub fn same_whatsapp_user<'a>(holders: &'a Holders, identity: &Identity) -> Vec<&'a Identity> {
    let labels = kinship::labels(holders, |link| !link.evidence.is_decided());
    let labelled = || holders.all.iter().map(|holder| &holder.identity).zip(&labels);
    let own = labelled().find(|(other, _)| *other == identity).map(|(_, label)| label);
    labelled().filter(|(_, label)| Some(*label) == own).map(|(identity, _)| identity).collect()
}

fn decide(holders: &mut Holders, evidence: Evidence, a: &End, b: &End) {
    holders.links.add(&Link { last_at: Time::now(), ..Link::new(evidence, a.clone(), b.clone()) });
}
