//! The watcher's gauges. One whose source is down is left out, so that it never shows a stale value.

use std::fmt;
use std::sync::{Mutex, PoisonError};

use prometheus_client::collector::Collector;
use prometheus_client::encoding::DescriptorEncoder;
use prometheus_client::metrics::MetricType;

use super::snapshot::Snapshot;

#[derive(Debug, Default)]
pub struct Gauges(Mutex<Readings>);

#[derive(Debug, Default)]
struct Readings {
    plain: Vec<Reading>,
    alarms: Vec<(&'static str, bool)>,
}

#[derive(Debug)]
struct Reading {
    name: &'static str,
    help: &'static str,
    value: i64,
}

impl Gauges {
    /// `alarms` holds those that could be judged, and whether each is raised.
    pub fn update(&self, snapshot: &Snapshot, alarms: Vec<(&'static str, bool)>) {
        let mut plain = Vec::new();
        let mut add = |name, help, value: u64| plain.push(Reading { name, help, value: value.cast_signed() });
        let age = |time: Option<_>| {
            time.map_or(0, |time: chrono::DateTime<_>| {
                (snapshot.taken_at - time).num_seconds().max(0).unsigned_abs()
            })
        };
        if let Some(stream) = snapshot.stream() {
            add("backlog", "Webhooks not yet committed", stream.backlog);
            add("backlog_age_seconds", "Age of the oldest of them", stream.backlog_age_seconds);
            add("stream_bytes", "Size of the stream", stream.bytes);
            add("stream_max_bytes", "Its size limit", stream.max_bytes.unwrap_or(0));
            add(
                "history_age_seconds",
                "Age of the oldest webhook that can be replayed",
                age(stream.first_at),
            );
        }
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Readings { plain, alarms };
    }
}

impl Collector for Gauges {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let readings = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        for Reading { name, help, value } in &readings.plain {
            encoder.encode_descriptor(name, help, None, MetricType::Gauge)?.encode_gauge(value)?;
        }
        let mut family =
            encoder.encode_descriptor("alarm", "1 while the alarm is raised", None, MetricType::Gauge)?;
        for (alarm, is_raised) in &readings.alarms {
            family.encode_family(&[("alarm", *alarm)])?.encode_gauge(&i64::from(*is_raised))?;
        }
        Ok(())
    }
}
