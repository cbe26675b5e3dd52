//! Counters with one label, whose values are fixed.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::registry::Registry;

#[derive(Clone)]
pub struct Counters {
    label: &'static str,
    family: Family<[(&'static str, &'static str); 1], Counter>,
}

impl Counters {
    /// Each value starts at zero, since Prometheus would miss the first increase of a series that is new.
    pub fn new(
        registry: &mut Registry,
        name: &str,
        help: &str,
        label: &'static str,
        values: &[&'static str],
    ) -> Self {
        let counters = Self { label, family: Family::default() };
        values.iter().for_each(|value| counters.add(value, 0));
        registry.register(name, help, counters.family.clone());
        counters
    }

    pub fn count(&self, value: &'static str) {
        self.add(value, 1);
    }

    pub fn add(&self, value: &'static str, count: usize) {
        self.family.get_or_create(&[(self.label, value)]).inc_by(count as u64);
    }
}
