//! The watcher's gauges. One whose source is down is left out, so that it never shows a stale value.

use std::fmt;
use std::sync::{Mutex, PoisonError};

use chrono::{DateTime, Utc};
use prometheus_client::collector::Collector;
use prometheus_client::encoding::DescriptorEncoder;
use prometheus_client::metrics::MetricType;

use super::snapshot::Snapshot;

#[derive(Debug, Default)]
pub struct Gauges(Mutex<Vec<Reading>>);

#[derive(Debug)]
struct Reading {
    name: &'static str,
    help: &'static str,
    label: Option<(&'static str, &'static str)>,
    value: u64,
}

impl Gauges {
    /// `alarms` holds those that could be judged, and whether each is raised.
    pub fn update(&self, snapshot: &Snapshot, alarms: Vec<(&'static str, bool)>) {
        let mut readings = Vec::new();
        let mut add = |name, help, label, value| readings.push(Reading { name, help, label, value });
        let age = |time: Option<DateTime<Utc>>| {
            time.map_or(0, |time| (snapshot.taken_at - time).num_seconds().max(0).unsigned_abs())
        };
        if let Some(stream) = snapshot.stream() {
            add("backlog", "Webhooks not yet committed", None, stream.backlog);
            add("backlog_age_seconds", "Age of the oldest of them", None, stream.backlog_age_seconds);
            add("stream_bytes", "Size of the stream", None, stream.bytes);
            add("stream_max_bytes", "Its size limit", None, stream.max_bytes.unwrap_or(0));
            add(
                "history_age_seconds",
                "Age of the oldest webhook that can be replayed",
                None,
                age(stream.first_at),
            );
        }
        for (queue, depth) in snapshot.records().iter().flat_map(|records| &records.queues) {
            add(
                "queue_depth",
                "Jobs that are waiting",
                Some(("queue", *queue)),
                depth.waiting.unsigned_abs(),
            );
            add("queue_age_seconds", "Age of the oldest of them", Some(("queue", *queue)), age(depth.oldest));
        }
        for (alarm, is_raised) in alarms {
            add("alarm", "1 while the alarm is raised", Some(("alarm", alarm)), is_raised.into());
        }
        readings.sort_by_key(|reading| reading.name);
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = readings;
    }
}

impl Collector for Gauges {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        for family in self.0.lock().unwrap_or_else(PoisonError::into_inner).chunk_by(|a, b| a.name == b.name)
        {
            let Some(Reading { name, help, .. }) = family.first() else { continue };
            let mut metric = encoder.encode_descriptor(name, help, None, MetricType::Gauge)?;
            for Reading { label, value, .. } in family {
                match label {
                    Some(label) => metric.encode_family(&[*label])?.encode_gauge(value)?,
                    None => metric.encode_gauge(value)?,
                }
            }
        }
        Ok(())
    }
}
