//! The one runner of background jobs. A job says what to do in one turn, and when it wants the next. The runner
//! does the waiting, logs a failure and tries again, and tells the liveness probe that the job still turns.

pub mod activity;
pub mod upkeep;

use std::sync::Arc;
use std::time::Duration;

use bustia_shared::health::Health;
use bustia_shared::throttle::Throttle;
use futures_util::future::{FutureExt, LocalBoxFuture};
use futures_util::stream::{FuturesUnordered, StreamExt};
use tokio::sync::Notify;

use self::activity::Activity;
use crate::postgres::fault::Fault;

/// How often a job that may not run is asked again. Asking costs no I/O.
const WHILE_BARRED: Duration = Duration::from_millis(250);

pub trait Job {
    /// For the log and the liveness probe.
    const NAME: &'static str;
    const RETRY_AFTER: Duration = Duration::from_secs(1);
    /// Set it if every turn is short, so that one which never ends fails the liveness probe.
    const HAS_SHORT_TURNS: bool = false;

    fn may_run(&self) -> bool {
        true
    }

    /// At shutdown it is dropped wherever it is.
    async fn turn(&mut self) -> anyhow::Result<Next>;
}

/// When a job's next turn comes.
pub enum Next {
    After(Duration),
    /// After this long in a busy processor, and much later in an idle one.
    WhileBusy(Duration),
    /// Once work has been committed, and then this long, so that one turn finds the work of several commits.
    AfterCommit(Duration),
    /// When the bell is rung, and at the latest after this long.
    OnBell(Arc<Notify>, Duration),
}

pub struct Runner<'a> {
    health: Health,
    activity: Activity,
    jobs: FuturesUnordered<LocalBoxFuture<'a, ()>>,
    finishing: FuturesUnordered<LocalBoxFuture<'a, ()>>,
}

impl<'a> Runner<'a> {
    pub fn new(health: Health, activity: Activity) -> Self {
        Self { health, activity, jobs: FuturesUnordered::new(), finishing: FuturesUnordered::new() }
    }

    pub fn add(&mut self, job: impl Job + 'a) {
        self.jobs.push(repeat(job, self.health.clone(), self.activity.clone()).boxed_local());
    }

    /// For work that must not be dropped, such as a call to Meta. It has to end by itself after the signal to stop.
    pub fn wait_for(&mut self, work: impl Future<Output = ()> + 'a) {
        self.finishing.push(work.boxed_local());
    }

    /// Runs the jobs until `main` fails, or until it and all that is waited for have ended.
    pub async fn run_until(self, main: impl Future<Output = anyhow::Result<()>>) -> anyhow::Result<()> {
        let finishing = self.finishing.collect::<()>().map(Ok);
        tokio::select! {
            ended = async { tokio::try_join!(main, finishing) } => ended.map(drop),
            never = self.jobs.collect::<()>().then(|()| std::future::pending()) => never,
        }
    }
}

async fn repeat<J: Job>(mut job: J, health: Health, activity: Activity) {
    let (log, mut commits) = (Throttle::default(), activity.commits());
    loop {
        if J::HAS_SHORT_TURNS {
            health.check_in(J::NAME);
        }
        let turn = if job.may_run() { job.turn().await } else { Ok(Next::After(WHILE_BARRED)) };
        let next = turn.unwrap_or_else(|error| {
            if log.allows() {
                tracing::warn!(job = J::NAME, "failed, and will retry: {}", Fault::without_data(&error));
            }
            Next::After(J::RETRY_AFTER)
        });
        match next {
            Next::After(pause) => tokio::time::sleep(pause).await,
            Next::WhileBusy(pause) => activity.pause(pause).await,
            Next::AfterCommit(pause) => {
                commits.next().await;
                tokio::time::sleep(pause).await;
            }
            Next::OnBell(bell, longest) => _ = tokio::time::timeout(longest, bell.notified()).await,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    /// Fails in its first turn, and then waits for commits.
    struct Counter<'a> {
        turns: &'a Cell<u32>,
        may_run: &'a Cell<bool>,
    }

    impl Job for Counter<'_> {
        const NAME: &'static str = "counter";

        fn may_run(&self) -> bool {
            self.may_run.get()
        }

        async fn turn(&mut self) -> anyhow::Result<Next> {
            anyhow::ensure!(self.turns.replace(self.turns.get() + 1) > 0, "the first turn fails");
            Ok(Next::AfterCommit(Duration::ZERO))
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_job_waits_until_it_may_run_is_retried_and_is_woken_by_a_commit() -> anyhow::Result<()> {
        let (turns, may_run, activity) = (Cell::new(0), Cell::new(false), Activity::default());
        let mut runner = Runner::new(Health::default(), activity.clone());
        runner.add(Counter { turns: &turns, may_run: &may_run });
        let turns_after_a_while = async || {
            tokio::time::sleep(Duration::from_secs(5)).await;
            turns.get()
        };
        let steps = async {
            assert_eq!(turns_after_a_while().await, 0);
            may_run.set(true);
            assert_eq!(turns_after_a_while().await, 2);
            activity.committed();
            assert_eq!(turns_after_a_while().await, 3);
            Ok(())
        };
        runner.run_until(steps).await
    }

    #[tokio::test(start_paused = true)]
    async fn work_that_is_waited_for_ends_before_the_runner_does() -> anyhow::Result<()> {
        let has_ended = Cell::new(false);
        let mut runner = Runner::new(Health::default(), Activity::default());
        runner.wait_for(tokio::time::sleep(Duration::from_secs(5)).map(|()| has_ended.set(true)));
        runner.run_until(async { Ok(()) }).await?;
        assert!(has_ended.get());
        Ok(())
    }
}
