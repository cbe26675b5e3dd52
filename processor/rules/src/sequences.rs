//! Sets of stream sequences, as sorted ranges that do not overlap.

use std::ops::Range;

pub type Sequences = Range<i64>;

/// Joins consecutive numbers into ranges.
pub fn runs(numbers: impl IntoIterator<Item = i64>) -> Vec<Sequences> {
    let mut numbers = Vec::from_iter(numbers);
    numbers.sort_unstable();
    numbers.dedup();
    let runs = numbers.chunk_by(|a, b| a + 1 == *b);
    runs.filter_map(|run| Some(*run.first()?..run.last()? + 1)).collect()
}

/// The parts of `whole` that none of `taken` covers. `taken` must be sorted by start.
pub fn without(whole: &Sequences, taken: &[Sequences]) -> Vec<Sequences> {
    let (mut left, mut from) = (Vec::new(), whole.start);
    for range in taken {
        left.push(from..range.start.min(whole.end));
        from = from.max(range.end);
    }
    left.push(from..whole.end);
    left.retain(|range| !range.is_empty());
    left
}

pub fn common(a: &Sequences, b: &Sequences) -> Sequences {
    a.start.max(b.start)..a.end.min(b.end)
}

pub fn count(ranges: &[Sequences]) -> i64 {
    ranges.iter().map(|range| range.end - range.start).sum()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn what_is_left_is_exactly_what_was_not_taken(taken in prop::collection::vec(0..30i64, 0..20), from in 0..30i64, to in 0..30i64) {
            let left: Vec<_> = without(&(from..to), &runs(taken.clone())).into_iter().flatten().collect();
            prop_assert_eq!(left, (from..to).filter(|number| !taken.contains(number)).collect::<Vec<_>>());
        }
    }
}
