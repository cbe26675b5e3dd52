//! How the consumer is getting on: for the roll call, and for the log.

use std::collections::HashSet;
use std::sync::{Mutex, MutexGuard, PoisonError};

use bustia_shared::roll_call::{DatabaseId, Instance, ProcessorReport};
use bustia_shared::throttle::Throttle;
use chrono::Utc;

const CAUSES_REMEMBERED: usize = 100;

pub struct Condition(Mutex<State>);

struct State {
    report: ProcessorReport,
    /// Each cause is logged when it first shows, and then only now and again.
    logged: HashSet<String>,
    throttle: Throttle,
}

impl Default for Condition {
    fn default() -> Self {
        let report = ProcessorReport {
            instance: Instance::this_process(),
            webhooks: 0,
            waiting_for: None,
            waiting_since: None,
            last_commit_at: None,
            set_aside: None,
            database: None,
            is_turned_away: false,
        };
        Self(Mutex::new(State { report, logged: HashSet::new(), throttle: Throttle::default() }))
    }
}

impl Condition {
    pub fn report(&self) -> ProcessorReport {
        self.state().report.clone()
    }

    pub fn reached(&self, database: DatabaseId) {
        self.state().report.database = Some(database);
    }

    pub fn set_turned_away(&self, is_turned_away: bool) {
        self.state().report.is_turned_away = is_turned_away;
    }

    pub fn committed(&self, webhooks: usize) {
        let report = &mut self.state().report;
        report.webhooks += webhooks as u64;
        report.last_commit_at = Some(Utc::now());
    }

    pub fn waiting(&self, cause: &str) {
        let mut state = self.state();
        let is_new = state.logged.len() < CAUSES_REMEMBERED && state.logged.insert(cause.to_owned());
        if state.throttle.allows() || is_new {
            tracing::warn!("waiting, and will retry: {cause}");
        }
        state.report.waiting_for = Some(cause.to_owned());
        state.report.waiting_since.get_or_insert_with(Utc::now);
    }

    pub fn working(&self, set_aside: Option<&str>) {
        let mut state = self.state();
        state.report.set_aside = set_aside.map(str::to_owned);
        state.report.waiting_since = None;
        if state.report.waiting_for.take().is_some() && set_aside.is_none() {
            state.logged.clear();
            tracing::info!("processing");
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
