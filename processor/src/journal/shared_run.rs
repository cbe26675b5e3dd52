//! Lets callers share one run of some work, without any of them getting a result from before they asked.

use std::sync::Arc;
use std::time::Instant;

use tokio::sync::Mutex;

use super::Unshipped;
use super::state::State;

#[derive(Clone, Default)]
pub struct SharedRun(Arc<Mutex<Option<Run>>>);

struct Run {
    began_at: Instant,
    outcome: Result<State, Unshipped>,
}

impl SharedRun {
    /// Callers who wait for one run to end share the next.
    pub async fn of(
        &self,
        work: impl Future<Output = Result<State, Unshipped>> + Send + 'static,
    ) -> Result<State, Unshipped> {
        let asked_at = Instant::now();
        let mut last = self.0.clone().lock_owned().await;
        if let Some(run) = last.as_ref().filter(|run| run.began_at > asked_at) {
            return run.outcome.clone();
        }
        // A task of its own, so that a caller who goes away leaves no transaction open.
        let running = tokio::spawn(async move {
            let began_at = Instant::now();
            let outcome = work.await;
            *last = Some(Run { began_at, outcome: outcome.clone() });
            outcome
        });
        running.await.map_err(anyhow::Error::from)?
    }
}
