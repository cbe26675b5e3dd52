//! Liveness (every loop still turns) and readiness (every dependency answers).

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// Longer than any wait that a healthy loop makes, time-outs included.
const STUCK_AFTER: Duration = Duration::from_secs(180);

#[derive(Clone, Default)]
pub struct Health(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    check_ins: BTreeMap<&'static str, Instant>,
    dependencies: BTreeMap<&'static str, bool>,
    hindrance: Option<String>,
}

impl Health {
    /// Not ready until each of these has been reported up.
    pub fn depending_on(dependencies: &[&'static str]) -> Self {
        let health = Self::default();
        dependencies.iter().for_each(|dependency| health.report(dependency, false));
        health
    }

    pub fn check_in(&self, name_of_loop: &'static str) {
        self.state().check_ins.insert(name_of_loop, Instant::now());
    }

    pub fn report(&self, dependency: &'static str, is_up: bool) {
        self.state().dependencies.insert(dependency, is_up);
    }

    /// Why the service cannot work although its dependencies may answer.
    pub fn set_hindrance(&self, hindrance: Option<String>) {
        self.state().hindrance = hindrance;
    }

    pub fn hindrance(&self) -> Option<String> {
        self.state().hindrance.clone()
    }

    pub fn stuck_loops(&self, now: Instant) -> Vec<&'static str> {
        let state = self.state();
        state.check_ins.iter().filter(|(_, at)| now - **at > STUCK_AFTER).map(|(name, _)| *name).collect()
    }

    pub fn missing_dependencies(&self) -> Vec<&'static str> {
        self.state().dependencies.iter().filter(|(_, is_up)| !**is_up).map(|(name, _)| *name).collect()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_loop_that_stops_checking_in_is_stuck() {
        let health = Health::default();
        health.check_in("consumer");
        assert!(health.stuck_loops(Instant::now()).is_empty());
        assert_eq!(health.stuck_loops(Instant::now() + 2 * STUCK_AFTER), ["consumer"]);
    }
}
