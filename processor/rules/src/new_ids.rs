//! Ids for new people. They start from the clock rather than a sequence, which a restore would wind back.

use crate::party::PersonId;

/// So many transactions can give out ids at once.
pub const LANES: i64 = 32;

pub struct NewIds {
    last: i64,
    step: i64,
}

impl NewIds {
    /// For a transaction that has all people to itself.
    pub fn after(last_used: PersonId) -> Self {
        Self { last: last_used.0, step: 1 }
    }

    /// Keeps to the ids that leave `lane` when divided by [`LANES`], and so are none of another lane's.
    pub fn in_lane(self, lane: i64) -> Self {
        Self { last: self.last - (self.last - lane).rem_euclid(LANES), step: LANES }
    }

    pub fn take(&mut self) -> PersonId {
        self.last += self.step;
        PersonId(self.last)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn lanes_share_no_id_and_give_none_that_was_used() {
        let mut given = BTreeSet::new();
        for lane in 0..LANES {
            let mut ids = NewIds::after(PersonId(1000 + lane % 3)).in_lane(lane);
            for id in [ids.take(), ids.take(), ids.take()] {
                assert!(id.0 > 1000 + lane % 3 && given.insert(id), "{id} in lane {lane}");
            }
        }
    }
}
