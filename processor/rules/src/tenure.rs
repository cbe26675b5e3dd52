//! When a phone changed hands. It is worked out from all of the phone's links each time that one changes, so
//! the order in which they came cannot matter.

use std::collections::{BTreeMap, HashSet};

use crate::link::{Evidence, GRACE_DAYS, Link};
use crate::time::{Period, Time};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum TenureEnd {
    /// The holder moved, and the grace ran out. Nobody else need have the number.
    GivenUp,
    /// It is known not to be theirs any more.
    Lost,
}

#[derive(Default)]
pub struct Tenures<'a> {
    /// The last second of each holder but the last.
    pub endings: BTreeMap<Time, TenureEnd>,
    /// Sightings of a user id with a phone that it no longer has, such as a late status. They join nobody.
    pub stale: Vec<&'a Link>,
}

impl<'a> Tenures<'a> {
    pub fn of(links: &'a [Link]) -> Self {
        let mut tenures = Self::default();
        for link in links {
            match link.evidence {
                Evidence::GivenUp => tenures.end(link.own.at.plus_days(GRACE_DAYS), TenureEnd::GivenUp),
                Evidence::HandedOver => tenures.end(link.own.at, TenureEnd::Lost),
                _ => {}
            }
        }
        let mut uses: Vec<_> = links.iter().filter(|link| is_use(link)).collect();
        uses.sort_unstable_by_key(|link| (link.own.at, *link));

        let (mut current, mut former_ids) = (Vec::<&Link>::new(), HashSet::new());
        for used in uses {
            let since = tenures.endings.range(..used.own.at).next_back().map(|(at, _)| *at);
            former_ids.extend(
                current.extract_if(.., |link| Some(link.own.at) <= since).map(|link| &link.other.key),
            );
            let is_new = current.iter().all(|link| link.other.key != used.other.key);
            if is_new && is_heir(used, &current, links) {
                tenures.pass_on(used.own.at);
                former_ids.extend(current.drain(..).map(|link| &link.other.key));
            } else if is_new
                && used.evidence == Evidence::SeenTogether
                && former_ids.contains(&used.other.key)
            {
                tenures.stale.push(used);
                continue;
            }
            current.push(used);
        }
        tenures
    }

    /// They cover all time, in order.
    pub fn periods(&self) -> Vec<Period> {
        let endings = || self.endings.keys().copied();
        let (starts, ends) = ([Time::BEGINNING].into_iter().chain(endings()), endings().chain([Time::END]));
        starts.zip(ends).map(|(since, until)| Period { since, until }).collect()
    }

    fn end(&mut self, at: Time, ending: TenureEnd) {
        let known = self.endings.entry(at).or_insert(ending);
        *known = ending.max(*known);
    }

    /// If the last holder had given the number up, their grace ends early.
    fn pass_on(&mut self, at: Time) {
        let grace_ends = at..at.plus_days(GRACE_DAYS);
        self.endings.retain(|until, ending| *ending == TenureEnd::Lost || !grace_ends.contains(until));
        self.end(Time(at.0 - 1), TenureEnd::Lost);
    }
}

/// Whether it shows a user id having the phone. A parent id spans accounts, so it tells nothing here.
fn is_use(link: &Link) -> bool {
    link.evidence.joins()
        && !link.evidence.is_decided()
        && link.own.at == link.other.at
        && link.own.key.is_phone()
        && link.other.key.user_id().is_some_and(|id| !id.contains(".ENT."))
}

/// A new user id on the same account, with no change notice, after the grace since the old one was last used.
fn is_heir(used: &Link, current: &[&Link], all: &[Link]) -> bool {
    let rivals = current.iter().filter(|link| link.account == used.account || link.account.is_empty());
    let is_announced = |link: &Link| link.evidence == Evidence::ChangedId && link.other.key == used.other.key;
    !used.account.is_empty()
        && rivals
            .map(|link| link.last_use())
            .max()
            .is_some_and(|last| used.own.at > last.plus_days(GRACE_DAYS))
        && !all.iter().any(is_announced)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::party::Key;

    const DAY: i64 = 86_400;

    fn seen(evidence: Evidence, user: &str, account: &str, at: i64) -> Link {
        let (phone, at) = (Key("phone:1".into()), Time(at));
        Link { account: account.into(), ..Link::new(evidence, phone.at(at), Key::user(user).at(at)) }
    }

    fn holders(later: &[Link]) -> usize {
        Tenures::of(&[&[seen(Evidence::SeenTogether, "ES.1", "a", 1)], later].concat()).periods().len()
    }

    #[test]
    fn only_a_new_id_on_the_same_account_after_the_grace_is_someone_new() {
        use Evidence::{ChangedId, SeenTogether};
        assert_eq!(holders(&[seen(SeenTogether, "ES.2", "a", 2 + 30 * DAY)]), 2);
        assert_eq!(holders(&[seen(SeenTogether, "ES.2", "a", 1 + 30 * DAY)]), 1);
        assert_eq!(holders(&[seen(SeenTogether, "ES.1", "a", 90 * DAY)]), 1);
        assert_eq!(holders(&[seen(SeenTogether, "ES.2", "b", 90 * DAY)]), 1);
        assert_eq!(holders(&[seen(SeenTogether, "ES.ENT.2", "a", 90 * DAY)]), 1);
        assert_eq!(
            holders(&[seen(SeenTogether, "ES.2", "a", 90 * DAY), seen(ChangedId, "ES.2", "a", 91 * DAY)]),
            1
        );
    }
}
