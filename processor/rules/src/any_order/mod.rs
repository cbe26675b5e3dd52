//! The rules claim that neither order nor redelivery matters. These tests try them on seeded random cases.

mod messages;
mod people;
mod profiles;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn seeded() -> ProptestConfig {
    ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}

/// Some values, and the same values shuffled, with some of them twice.
fn redelivered<T: Clone + std::fmt::Debug + 'static>(
    values: impl Strategy<Value = Vec<T>>,
) -> impl Strategy<Value = (Vec<T>, Vec<T>)> {
    values.prop_flat_map(|values| {
        let (repeats, all) = (prop::sample::subsequence(values.clone(), 0..=values.len()), values.clone());
        (Just(values), repeats.prop_map(move |repeats| [repeats, all.clone()].concat()).prop_shuffle())
    })
}

/// From so few that ties are common.
fn word() -> impl Strategy<Value = String> {
    prop::sample::select(&["a", "b", "é"][..]).prop_map(str::to_owned)
}
