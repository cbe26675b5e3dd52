//! What became of each request: for `/metrics`, the roll call and the log.

use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use bustia_shared::roll_call::{GatewayReport, Instance, WRONG_SECRET_REMEDY, WRONG_SECRET_THRESHOLD};
use bustia_shared::throttle::Throttle;
use chrono::{DateTime, Utc};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use super::streak::Streaks;
use crate::server::refusal::Refusal;
use crate::server::secrets::Secrets;

pub struct Tally {
    instance: Instance,
    accepted: Counter,
    unsigned: Counter,
    wrong_signature: Counter,
    too_large: Counter,
    incomplete: Counter,
    unavailable: Counter,
    answer_seconds: Histogram,
    last_accepted: Gauge,
    last_accepted_micros: AtomicI64,
    streaks: Mutex<Streaks>,
    unresolved_mismatches: Gauge,
    unavailable_log: Throttle,
    handshake_log: Throttle,
    wrong_path_log: Throttle,
    wrong_secret_log: Throttle,
}

impl Tally {
    pub fn new(registry: &mut Registry) -> Self {
        let requests = Family::<[(&str, &str); 1], Counter>::default();
        let outcome = |name| requests.get_or_create_owned(&[("outcome", name)]);
        let tally = Self {
            instance: Instance::this_process(),
            accepted: outcome("accepted"),
            unsigned: outcome("unsigned"),
            wrong_signature: outcome("wrong_signature"),
            too_large: outcome("too_large"),
            incomplete: outcome("incomplete"),
            unavailable: outcome("unavailable"),
            answer_seconds: Histogram::new(exponential_buckets(0.001, 2.0, 13)),
            last_accepted: Gauge::default(),
            last_accepted_micros: AtomicI64::default(),
            streaks: Mutex::default(),
            unresolved_mismatches: Gauge::default(),
            unavailable_log: Throttle::default(),
            handshake_log: Throttle::default(),
            wrong_path_log: Throttle::default(),
            wrong_secret_log: Throttle::default(),
        };
        let registry = registry.sub_registry_with_prefix("gateway");
        registry.register("requests", "Webhook POSTs, by outcome", requests);
        registry.register("answer_seconds", "Time to accept a webhook", tally.answer_seconds.clone());
        registry.register("last_accepted_timestamp_seconds", "The last 200", tally.last_accepted.clone());
        let help = "Wrong signatures that no later match explains";
        registry.register("unresolved_mismatches", help, tally.unresolved_mismatches.clone());
        tally
    }

    pub fn accepted(&self, took: Duration) {
        self.accepted.inc();
        self.answer_seconds.observe(took.as_secs_f64());
        let now = Utc::now();
        self.last_accepted.set(now.timestamp());
        self.last_accepted_micros.store(now.timestamp_micros(), Ordering::Relaxed);
    }

    pub fn refused(&self, refusal: &Refusal) {
        let counter = match refusal {
            Refusal::Unsigned(_) => &self.unsigned,
            Refusal::WrongSignature => &self.wrong_signature,
            Refusal::TooLarge => &self.too_large,
            Refusal::Incomplete(_) => &self.incomplete,
            Refusal::Unavailable(cause) => {
                if self.unavailable_log.allows() {
                    tracing::error!("answering 503, so Meta will retry: {cause}");
                }
                &self.unavailable
            }
        };
        counter.inc();
        // Each business keeps its own streak of 503s.
        if !matches!(refusal, Refusal::Unavailable(_)) {
            self.streaks().refused(refusal, self.last_accepted_at(), Utc::now());
        }
    }

    pub fn refused_handshake(&self) {
        if self.handshake_log.allows() {
            tracing::warn!("refused a handshake: hub.verify_token must equal WHATSAPP_VERIFY_TOKEN");
        }
    }

    pub fn wrong_path(&self, path: &str) {
        if self.wrong_path_log.allows() {
            tracing::warn!(path = ?path.chars().take(100).collect::<String>(), "answered 404 to what looks like Meta: the callback URL must end in /webhook");
        }
    }

    /// The gateway raises this alarm itself as well, so that it shows even with nothing else running.
    pub fn check_secrets(&self, secrets: &Secrets) {
        let count = secrets.unresolved_mismatches();
        self.unresolved_mismatches.set(count as i64);
        if count >= WRONG_SECRET_THRESHOLD && self.wrong_secret_log.allows() {
            tracing::error!(
                alarm = "wrong_secret",
                "{count} signatures matched no app secret. {WRONG_SECRET_REMEDY}"
            );
        }
    }

    pub fn report(&self, secrets: &Secrets) -> GatewayReport {
        GatewayReport {
            instance: self.instance.clone(),
            accepted: self.accepted.get(),
            last_accepted_at: self.last_accepted_at(),
            unsigned: self.unsigned.get(),
            wrong_signature: self.wrong_signature.get(),
            too_large: self.too_large.get(),
            unavailable: self.unavailable.get(),
            unresolved_mismatches: secrets.unresolved_mismatches(),
            secrets: secrets.report(),
            forgeries: secrets.forgeries(),
            refusing: self.streaks().standing(self.last_accepted_at(), Utc::now()),
            rewind: None,
        }
    }

    fn last_accepted_at(&self) -> Option<DateTime<Utc>> {
        let micros = self.last_accepted_micros.load(Ordering::Relaxed);
        DateTime::from_timestamp_micros(micros).filter(|_| micros > 0)
    }

    fn streaks(&self) -> MutexGuard<'_, Streaks> {
        self.streaks.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
