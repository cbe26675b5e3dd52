//! Which of a person's phones is the one to reach them on, and how it is spelt.

use crate::holders::Identity;
use crate::link_set::LinkSet;
use crate::party::Key;
use crate::phone::Phone;
use crate::profile::{Dated, Trust};
use crate::tenure::{TenureEnd, Tenures};
use crate::time::Time;

/// The greatest wins.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Preference {
    /// So that a late message from the old number does not make it the lead's number again.
    is_still_held: bool,
    chosen_at: Option<Time>,
    spelling: Dated<Phone>,
}

/// None if they have no phone, or it has passed to someone else.
pub fn of<'a>(identities: &[&'a Identity], links: &LinkSet) -> Option<(&'a Identity, Dated<Phone>)> {
    let is_lost = |held: &Identity| {
        held.period.until != Time::END
            && Tenures::of(links.of(&held.key)).endings.get(&held.period.until) == Some(&TenureEnd::Lost)
    };
    let rank = |held: &'a Identity| {
        let as_key = Dated(Trust::Typed, Time::BEGINNING, held.key.as_phone().filter(|_| !is_lost(held))?);
        let spellings = identities.iter().filter_map(|identity| identity.profile.phone.as_ref());
        let spelling = spellings.filter(|Dated(.., phone)| Key::phone(phone) == held.key).max();
        let preference = Preference {
            is_still_held: held.period.until == Time::END,
            chosen_at: held.profile.chosen_at,
            spelling: spelling.cloned().unwrap_or(as_key),
        };
        Some((held, preference))
    };
    let (held, best) = identities.iter().copied().filter_map(rank).max_by(|(_, a), (_, b)| a.cmp(b))?;
    Some((held, best.spelling))
}
