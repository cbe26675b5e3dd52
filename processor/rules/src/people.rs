//! One person, one lead: decides which lead each group of linked identities keeps, gets or absorbs.

use std::collections::{BTreeMap, HashMap};

use crate::holders::{Holder, Holders, Holding, Identity};
use crate::link_set::LinkSet;
use crate::new_ids::NewIds;
use crate::party::{Key, PersonId};
use crate::profile::{Dated, Profile};
use crate::time::Time;
use crate::{current_phone, kinship};

/// Linked identities, and the stored ids that are theirs to keep.
#[derive(Default)]
pub struct Group {
    holders: Vec<Holder>,
    leads: Vec<PersonId>,
    leadless_id: Option<PersonId>,
    /// Some identities that had its id went to another group.
    was_split: bool,
}

/// One of several leads that proved to be one person.
#[derive(diesel::Queryable)]
pub struct Rival {
    pub id: PersonId,
    pub external_id: Option<String>,
}

pub struct Person {
    /// The lead's id, if `is_lead`.
    pub id: PersonId,
    pub is_lead: bool,
    pub is_new_lead: bool,
    /// Whether the lead's row may need writing.
    pub is_changed: bool,
    /// Whether messages that are already stored may have come to them or left them.
    pub is_regrouped: bool,
    pub absorbed: Vec<Absorbed>,
    /// Whether their latest choice about marketing is one that the lead had not heard of.
    pub has_new_choice: bool,
    pub opt_out_changed: bool,
    pub news_at: Option<Time>,
    /// The greatest of their keys.
    pub key: Option<Key>,
    /// All their identities' profiles, merged.
    pub profile: Profile,
    pub holdings: Vec<Holding>,
    pub changed_identities: Vec<Identity>,
}

/// A lead that proved to be this person too, with what is needed to undo that.
pub struct Absorbed {
    pub id: PersonId,
    pub external_id: Option<String>,
    pub its_identities: Vec<Holding>,
    pub survivors_identities: Vec<Holding>,
}

/// A group's right to a stored id. After a split two groups carry one id, and the most senior keeps it:
/// it stays with whoever it was made for.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Seniority {
    first_contact: Time,
    held_since: Time,
    group: usize,
    is_lead: bool,
}

/// Takes all the holders, and leaves the links.
pub fn group(holders: &mut Holders) -> Vec<Group> {
    let (labels, mut groups) = (kinship::labels(holders, |_| true), BTreeMap::<usize, Group>::new());
    for (holder, label) in holders.all.drain(..).zip(labels) {
        groups.entry(label).or_default().holders.push(holder);
    }
    let mut contenders = HashMap::<PersonId, Vec<Seniority>>::new();
    for (label, group) in &groups {
        for (holder, earlier) in
            group.holders.iter().flat_map(|holder| holder.earlier.iter().map(move |one| (holder, one)))
        {
            contenders.entry(earlier.person).or_default().push(Seniority {
                first_contact: earlier.first_contact.unwrap_or(Time::END),
                held_since: holder.identity.period.since,
                group: *label,
                is_lead: earlier.is_lead,
            });
        }
    }
    for (id, contenders) in contenders {
        let Some(best) = contenders.iter().min() else { continue };
        let Some(group) = groups.get_mut(&best.group) else { continue };
        group.was_split |= contenders.iter().any(|contender| contender.group != best.group);
        if best.is_lead { group.leads.push(id) } else { group.leadless_id = group.leadless_id.max(Some(id)) }
    }
    groups.into_values().collect()
}

impl Group {
    /// Leads among which a survivor must be chosen.
    pub fn rival_leads(&self) -> &[PersonId] {
        if self.leads.len() > 1 { &self.leads } else { &[] }
    }

    /// `rivals` is in the order of survival.
    pub fn settle(mut self, rivals: &[Rival], links: &LinkSet, new_ids: &mut NewIds) -> Person {
        self.leads
            .sort_by_key(|id| (rivals.iter().position(|rival| rival.id == *id).unwrap_or(usize::MAX), *id));
        let (profile, survivor) = (self.profile(links), self.leads.first().copied());
        let is_new_lead = survivor.is_none() && profile.first_contact.is_some();
        let is_lead = is_new_lead || survivor.is_some();
        let id = survivor.or(self.leadless_id.filter(|_| !is_lead)).unwrap_or_else(|| new_ids.take());

        let earlier = self.holders.iter().flat_map(|holder| &holder.earlier);
        let known_choice = (earlier.filter(|earlier| survivor.is_none_or(|id| earlier.person == id)))
            .filter_map(|earlier| earlier.opt_out.as_ref())
            .max();
        let is_moved = |holder: &Holder| {
            holder.is_moved || (holder.identity.person, holder.identity.is_lead) != (Some(id), is_lead)
        };
        let is_any_moved = self.was_split || self.holders.iter().any(is_moved);
        Person {
            id,
            is_lead,
            is_new_lead,
            is_changed: is_any_moved || self.holders.iter().any(|holder| holder.is_changed),
            is_regrouped: is_any_moved,
            absorbed: self
                .leads
                .iter()
                .skip(1)
                .map(|absorbed| self.absorbed(*absorbed, id, rivals))
                .collect(),
            has_new_choice: known_choice != profile.opt_out.as_ref(),
            opt_out_changed: matches!(known_choice, Some(Dated(.., true))) != profile.is_opted_out(),
            news_at: self.holders.iter().filter_map(|holder| holder.news_at).max(),
            key: self.holders.iter().map(|holder| &holder.identity.key).max().cloned(),
            profile,
            holdings: self.holders.iter().map(|holder| holder.identity.holding()).collect(),
            changed_identities: (self.holders.into_iter())
                .filter(|holder| holder.is_changed || is_moved(holder))
                .map(|holder| Identity { person: Some(id), is_lead, ..holder.identity })
                .collect(),
        }
    }

    fn absorbed(&self, id: PersonId, survivor: PersonId, rivals: &[Rival]) -> Absorbed {
        let identities_of = |lead: PersonId| {
            let theirs =
                self.holders.iter().filter(|holder| holder.earlier.iter().any(|one| one.person == lead));
            theirs.map(|holder| holder.identity.holding()).collect()
        };
        Absorbed {
            id,
            external_id: rivals
                .iter()
                .find(|rival| rival.id == id)
                .and_then(|rival| rival.external_id.clone()),
            its_identities: identities_of(id),
            survivors_identities: identities_of(survivor),
        }
    }

    fn profile(&self, links: &LinkSet) -> Profile {
        let identities: Vec<_> = self.holders.iter().map(|holder| &holder.identity).collect();
        let mut profile = Profile::default();
        identities.iter().for_each(|identity| profile.merge(&identity.profile));
        Profile { phone: current_phone::of(&identities, links).map(|(_, spelling)| spelling), ..profile }
    }
}
