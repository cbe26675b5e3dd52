//! What the processor counts. Every label has a fixed set of values.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use crate::ingest::Done;

type Label = [(&'static str, &'static str); 1];

pub struct Metrics {
    pub webhooks: Counter,
    items: Counter,
    changes: Family<Label, Counter>,
    unknown: Family<Label, Counter>,
    pub retries: Family<Label, Counter>,
    pub commit_seconds: Histogram,
    pub events: Family<Label, Counter>,
    pub media: Family<Label, Counter>,
}

impl Default for Metrics {
    fn default() -> Self {
        Self {
            webhooks: Counter::default(),
            items: Counter::default(),
            changes: Family::default(),
            unknown: from_zero("what", &["field", "type", "status"]),
            retries: from_zero("cause", &["outage", "deadlock"]),
            commit_seconds: Histogram::new(exponential_buckets(0.005, 2.0, 14)),
            events: from_zero("outcome", &["delivered", "failed", "exhausted"]),
            media: from_zero("outcome", &["stored", "postponed", "failed"]),
        }
    }
}

/// Prometheus would miss the first increase of a series that was not there before it.
fn from_zero(label: &'static str, values: &[&'static str]) -> Family<Label, Counter> {
    let family = Family::default();
    for value in values {
        family.get_or_create_owned(&[(label, *value)]);
    }
    family
}

impl Metrics {
    pub fn registry(&self) -> Registry {
        let mut registry = Registry::with_prefix("bustia");
        let own = registry.sub_registry_with_prefix("processor");
        own.register("webhooks", "Webhooks committed", self.webhooks.clone());
        own.register("items", "Items that they held, repeats included", self.items.clone());
        own.register("changes", "What the items changed, by kind", self.changes.clone());
        own.register("unknown", "Items kept with an unknown field, type or status", self.unknown.clone());
        own.register("retries", "Attempts that failed and were repeated, by cause", self.retries.clone());
        own.register(
            "commit_seconds",
            "From receipt to commit, for the oldest of each batch",
            self.commit_seconds.clone(),
        );
        own.register("events", "Attempts to deliver an event, by outcome", self.events.clone());
        own.register("media", "Attempts to copy a file, by outcome", self.media.clone());
        registry
    }

    pub fn committed(&self, done: &Done) {
        let outcome = &done.outcome;
        if let Some(fault) = done.fault.as_ref().filter(|fault| !fault.blames_data() && !fault.is_lock_wait())
        {
            self.retries
                .get_or_create(&[("cause", if fault.is_deadlock() { "deadlock" } else { "outage" })])
                .inc();
        }
        if let Some(oldest) = done.webhooks().map(|webhook| webhook.received_at).min() {
            self.commit_seconds.observe((chrono::Utc::now() - oldest).as_seconds_f64());
        }
        self.webhooks.inc_by(done.finished.len() as u64);
        let items = || done.webhooks().flat_map(|webhook| &webhook.items);
        self.items.inc_by(items().count() as u64);
        for what in items().filter_map(|item| item.unknown) {
            self.unknown.get_or_create(&[("what", what)]).inc();
        }
        for (kind, count) in [
            ("message", outcome.new_messages.len()),
            ("status", outcome.advanced_statuses.len() + outcome.new_member_statuses),
            ("lead", outcome.new_leads.len()),
            ("merge", outcome.merged_leads.len()),
            ("notice", outcome.new_notices),
            ("dead_letter", outcome.parked.len()),
            ("dropped_as_erased", outcome.is_erased.iter().filter(|is_erased| **is_erased).count()),
        ] {
            self.changes.get_or_create(&[("kind", kind)]).inc_by(count as u64);
        }
    }
}
