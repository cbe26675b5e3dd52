//! The places in the outbox at which a destination's owner may yet find an event. Places are given out in order, but are
//! committed in any. So one that a search skipped stays open until every transaction that was then running has ended.

use std::ops::Range;

use bustia_rules::sequences;
use diesel::prelude::*;
use diesel::sql_types::BigInt;
use diesel_async::RunQueryDsl;

use crate::postgres::Conn;
use crate::postgres::statement::statement;

/// Beyond this many, as under a transaction that stays open for hours, the oldest are joined. That only makes events
/// be found twice.
const MOST_SKIPPED: usize = 2000;

/// By their ids: all below `oldest` have ended, and none from `next` on has begun to write.
#[derive(Clone, Copy, QueryableByName)]
pub struct Transactions {
    #[diesel(sql_type = BigInt)]
    oldest: i64,
    #[diesel(sql_type = BigInt)]
    next: i64,
}

#[derive(Clone, Default)]
pub struct Unread {
    /// Each closes once all transactions below its number have ended.
    skipped: Vec<(Range<i64>, i64)>,
    from: i64,
}

impl Transactions {
    pub async fn now(mut conn: &Conn) -> QueryResult<Self> {
        statement!("transactions").get_result(&mut conn).await
    }
}

impl Unread {
    pub fn ranges(&self) -> Vec<Range<i64>> {
        self.skipped.iter().map(|(range, _)| range.clone()).chain(Some(self.from..i64::MAX)).collect()
    }

    /// A search that stopped at its limit says nothing of the places after its last.
    pub fn advance(&mut self, found: &[i64], [before, after]: [Transactions; 2], is_complete: bool) {
        let (taken, last) = (sequences::runs(found.iter().copied()), found.iter().max().copied());
        let is_searched = |range: &Range<i64>| is_complete || Some(range.end) <= last;
        self.skipped.retain(|(range, closes)| *closes > before.oldest || !is_searched(range));

        let end = last.map_or(self.from, |last| self.from.max(last + 1));
        self.skipped.push((std::mem::replace(&mut self.from, end)..end, after.next));
        let rests = |(range, closes): (Range<i64>, i64)| {
            let from = taken.partition_point(|run| run.end <= range.start);
            let to = taken.partition_point(|run| run.start < range.end);
            sequences::without(&range, taken.get(from..to).unwrap_or_default())
                .into_iter()
                .map(move |rest| (rest, closes))
        };
        self.skipped = std::mem::take(&mut self.skipped).into_iter().flat_map(rests).collect();
    }

    /// Call it only while few events wait, since those in the joined places are found again by every search.
    pub fn join_oldest(&mut self) {
        if let Some(excess) = self.skipped.len().checked_sub(MOST_SKIPPED) {
            let joined = self
                .skipped
                .drain(..=excess)
                .reduce(|(first, _), (last, closes)| (first.start..last.end, closes));
            self.skipped.splice(..0, joined);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn running(oldest: i64, next: i64) -> [Transactions; 2] {
        [Transactions { oldest, next }; 2]
    }

    #[test]
    fn a_backlog_that_is_interleaved_with_another_is_read_to_its_end() {
        let (mut unread, places) = (Unread::default(), Vec::from_iter((1..16_000).step_by(2)));
        let mut found_in_all = 0;
        for _ in 0..3 {
            let ranges = unread.ranges();
            let is_unread =
                |place: &i64| ranges[ranges.partition_point(|range| range.end <= *place)].contains(place);
            let found: Vec<_> = places.iter().copied().filter(is_unread).take(4000).collect();
            unread.advance(&found, running(10, 12), found.len() < 4000);
            found_in_all += found.len();
        }
        assert_eq!(found_in_all, places.len());
    }

    #[test]
    fn a_skipped_place_is_searched_until_whoever_could_fill_it_has_ended() {
        let mut unread = Unread { from: 1, ..Unread::default() };
        unread.advance(&[1, 4, 6], running(10, 12), true);
        assert_eq!(unread.ranges(), [2..4, 5..6, 7..i64::MAX]);
        unread.advance(&[3], running(11, 13), true);
        assert_eq!(unread.ranges(), [2..3, 5..6, 7..i64::MAX]);
        unread.advance(&[7], running(12, 13), true);
        assert_eq!(unread.ranges(), Vec::from_iter(Some(8..i64::MAX)));
    }
}
