//! Works a list off for a command, which unlike a processor has nothing else to do meanwhile.

use std::time::{Duration, Instant};

use super::{Done, Worklist};
use crate::ingest::{Mode, Outcome};
use crate::postgres::Conn;

/// How long a command goes on with no commit. Time enough for a batch to shrink, or an item to be blamed.
const GIVE_UP: Duration = Duration::from_secs(25);

impl Worklist {
    /// For a dead letter, which is already known to fail alone: gives the error, where another item would
    /// be given time.
    pub async fn try_once(
        &mut self,
        conn: &mut Conn,
        mode: &Mode,
    ) -> anyhow::Result<Result<Outcome, String>> {
        let mut first = self.step(conn, mode).await?;
        if let Some(fault) = first.fault.filter(|fault| !fault.blames_data() && !fault.is_lock_wait()) {
            return Ok(Err(fault.to_string()));
        }
        first.outcome.add(self.finish(conn, mode).await?.outcome);
        Ok(Ok(first.outcome))
    }

    /// Steps until all that is left must wait.
    pub async fn run(&mut self, conn: &mut Conn, mode: &Mode) -> anyhow::Result<Done> {
        self.step_while(conn, mode, |list| {
            !list.is_only_waiting() || list.due_at().is_some_and(|due| due <= Instant::now())
        })
        .await
    }

    /// Steps until nothing is left, waiting for locks.
    pub async fn finish(&mut self, conn: &mut Conn, mode: &Mode) -> anyhow::Result<Done> {
        self.step_while(conn, mode, |_| true).await
    }

    async fn step_while(
        &mut self,
        conn: &mut Conn,
        mode: &Mode,
        goes_on: fn(&Self) -> bool,
    ) -> anyhow::Result<Done> {
        let mut all = Done::default();
        while let Some(due) = self.due_at().filter(|_| goes_on(self)) {
            if let Some(failures) =
                self.failures.as_ref().filter(|failures| failures.first_at.elapsed() > GIVE_UP)
            {
                anyhow::bail!("{}", failures.last);
            }
            if due > Instant::now() {
                tokio::time::sleep_until(due.into()).await;
            }
            let done = self.step(conn, mode).await?;
            all.outcome.add(done.outcome);
            all.finished.extend(done.finished);
        }
        Ok(all)
    }
}
