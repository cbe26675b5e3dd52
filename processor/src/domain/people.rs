//! One person, one lead: decides which lead each group of linked identities keeps, gets or absorbs.

use std::collections::{HashMap, HashSet};

use super::holders::{Holder, Holders, Identity};
use super::party::{Key, PersonId};
use super::profile::{Dated, Profile};
use super::time::Time;

/// Linked identities, and the stored ids that are theirs to keep.
pub struct Group {
    holders: Vec<Holder>,
    leads: Vec<PersonId>,
    leadless_id: Option<PersonId>,
    /// Some identities that had its id went to another group.
    was_split: bool,
}

pub struct Person {
    /// The lead's id, if `is_lead`.
    pub id: PersonId,
    pub is_lead: bool,
    pub is_new_lead: bool,
    /// Whether the lead's row may need writing.
    pub is_changed: bool,
    /// Leads that proved to be this person too.
    pub absorbed: Vec<PersonId>,
    pub opt_out_changed: bool,
    pub news_at: Option<Time>,
    /// The greatest of their keys.
    pub key: Option<Key>,
    /// All their identities' profiles, merged.
    pub profile: Profile,
    pub changed_identities: Vec<Identity>,
}

/// A group's claim on a stored id. After a split two groups carry one id, and the least claim keeps it:
/// it stays with whoever it was made for.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Claim {
    first_contact: Time,
    held_since: Time,
    group: usize,
    is_lead: bool,
}

pub fn group(holders: Holders) -> Vec<Group> {
    let mut groups: Vec<_> = (holders.into_people().into_iter())
        .map(|holders| Group { holders, leads: Vec::new(), leadless_id: None, was_split: false })
        .collect();
    let mut claims = HashMap::<PersonId, Vec<Claim>>::new();
    for (index, group) in groups.iter().enumerate() {
        for Holder { identity, earlier_contact, .. } in &group.holders {
            let Some(id) = identity.person else { continue };
            let (first_contact, held_since) = (earlier_contact.unwrap_or(Time::END), identity.period.since);
            claims.entry(id).or_default().push(Claim {
                first_contact,
                held_since,
                group: index,
                is_lead: identity.is_lead,
            });
        }
    }
    for (id, claims) in claims {
        let Some(best) = claims.iter().min() else { continue };
        let Some(group) = groups.get_mut(best.group) else { continue };
        group.was_split |= claims.iter().any(|claim| claim.group != best.group);
        if best.is_lead { group.leads.push(id) } else { group.leadless_id = group.leadless_id.max(Some(id)) }
    }
    groups
}

impl Group {
    /// Leads among which a survivor must be chosen.
    pub fn rival_leads(&self) -> &[PersonId] {
        if self.leads.len() > 1 { &self.leads } else { &[] }
    }

    /// `standing` orders rival leads: the lowest survives.
    pub fn settle(mut self, standing: &HashMap<PersonId, usize>, next_id: &mut PersonId) -> Person {
        self.leads.sort_by_key(|id| (standing.get(id).copied().unwrap_or(usize::MAX), *id));
        let profile = self.profile();
        let survivor = self.leads.first().copied();
        let is_new_lead = survivor.is_none() && profile.first_contact.is_some();
        let is_lead = is_new_lead || survivor.is_some();
        let id = survivor.or(self.leadless_id.filter(|_| !is_lead)).unwrap_or_else(|| {
            next_id.0 += 1;
            *next_id
        });

        let known_before =
            self.holders.iter().filter(|holder| survivor.is_none_or(|id| holder.identity.person == Some(id)));
        let was_opted_out = matches!(
            known_before.filter_map(|holder| holder.earlier_opt_out.as_ref()).max(),
            Some(Dated(.., true))
        );
        let is_changed = |holder: &Holder| {
            holder.is_changed || (holder.identity.person, holder.identity.is_lead) != (Some(id), is_lead)
        };
        Person {
            id,
            is_lead,
            is_new_lead,
            is_changed: self.was_split || self.holders.iter().any(is_changed),
            absorbed: self.leads.into_iter().skip(1).collect(),
            opt_out_changed: was_opted_out != profile.is_opted_out(),
            news_at: self.holders.iter().filter_map(|holder| holder.news_at).max(),
            key: self.holders.iter().map(|holder| &holder.identity.key).max().cloned(),
            profile,
            changed_identities: (self.holders.into_iter())
                .filter(is_changed)
                .map(|holder| Identity { person: Some(id), is_lead, ..holder.identity })
                .collect(),
        }
    }

    fn profile(&self) -> Profile {
        let identities = || self.holders.iter().map(|holder| &holder.identity);
        let mut profile = Profile::default();
        identities().for_each(|identity| profile.merge(&identity.profile));
        // A late message from the old number must not make it the lead's number again.
        let still_held: HashSet<_> = identities()
            .filter(|identity| identity.period.until == Time::END)
            .map(|identity| &identity.key)
            .collect();
        let spellings = identities().filter_map(|identity| identity.profile.phone.as_ref());
        profile.phone =
            spellings.max_by_key(|phone| (still_held.contains(&Key::phone(&phone.2)), *phone)).cloned();
        profile
    }
}
