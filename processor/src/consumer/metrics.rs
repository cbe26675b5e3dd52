//! What the consumer counts.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use crate::ingest::Done;
use crate::metrics::Counters;

pub struct Metrics {
    webhooks: Counter,
    items: Counter,
    changes: Counters,
    unknown: Counters,
    pub retries: Counters,
    commit_seconds: Histogram,
}

impl Metrics {
    pub fn new(registry: &mut Registry) -> Self {
        let (unknown, retried) = (
            "Items kept with an unknown field, type or status",
            "Attempts that failed and were repeated, by cause",
        );
        let metrics = Self {
            webhooks: Counter::default(),
            items: Counter::default(),
            changes: Counters::new(registry, "changes", "What the items changed, by kind", "kind", &[]),
            unknown: Counters::new(registry, "unknown", unknown, "what", &["field", "type", "status"]),
            retries: Counters::new(registry, "retries", retried, "cause", &["outage", "deadlock"]),
            commit_seconds: Histogram::new(exponential_buckets(0.005, 2.0, 14)),
        };
        registry.register("webhooks", "Webhooks committed", metrics.webhooks.clone());
        registry.register("items", "Items that they held, repeats included", metrics.items.clone());
        registry.register(
            "commit_seconds",
            "From receipt to commit, for the oldest of each batch",
            metrics.commit_seconds.clone(),
        );
        metrics
    }

    pub fn committed(&self, done: &Done) {
        let outcome = &done.outcome;
        if let Some(fault) = done.fault.as_ref().filter(|fault| !fault.blames_data() && !fault.is_lock_wait())
        {
            self.retries.count(if fault.is_deadlock() { "deadlock" } else { "outage" });
        }
        if let Some(oldest) = done.webhooks().map(|webhook| webhook.received_at).min() {
            self.commit_seconds.observe((chrono::Utc::now() - oldest).as_seconds_f64());
        }
        self.webhooks.inc_by(done.finished.len() as u64);
        let items = || done.webhooks().flat_map(|webhook| &webhook.items);
        self.items.inc_by(items().count() as u64);
        for what in items().filter_map(|item| item.unknown) {
            self.unknown.count(what);
        }
        for (kind, count) in [
            ("message", outcome.new_messages.len()),
            ("status", outcome.advanced_statuses.len() + outcome.new_member_statuses),
            ("lead", outcome.new_leads.len()),
            ("merge", outcome.merged_leads.len()),
            ("notice", outcome.new_notices),
            ("dead_letter", outcome.parked.len()),
            ("dropped_as_erased", outcome.fates.iter().filter(|fate| fate.was_removed_on_request()).count()),
        ] {
            self.changes.add(kind, count);
        }
    }
}
