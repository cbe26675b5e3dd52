//! The two jobs that look after a processor's connections to PostgreSQL.

use std::time::Duration;

use super::activity::Activity;
use super::{Job, Next};
use crate::postgres::connect::{Database, SPARE_AFTER};
use crate::postgres::wake::WAKE_CHANNEL;

/// Wakes the other jobs when work is committed.
pub struct CommitListener<'a> {
    pub database: &'a Database,
    pub activity: &'a Activity,
}

impl Job for CommitListener<'_> {
    const NAME: &'static str = "listen";

    async fn turn(&mut self) -> anyhow::Result<Next> {
        let ended = self.database.listen(WAKE_CHANNEL, || self.activity.committed()).await;
        // While nothing listens, any moment may have had a commit.
        self.activity.committed();
        ended.map(|()| Next::After(Duration::from_secs(1)))
    }
}

pub struct SpareConnections<'a>(pub &'a Database);

impl Job for SpareConnections<'_> {
    const NAME: &'static str = "pool";

    async fn turn(&mut self) -> anyhow::Result<Next> {
        self.0.close_spare_connections();
        Ok(Next::After(SPARE_AFTER / 2))
    }
}
