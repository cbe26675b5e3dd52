//! Keeps on record, and so in the journal, which webhooks each destination has heard the events of. A catch-up tells it
//! of the rest. The record may lag, which only means that some events are repeated, under their first ids.

use std::time::{Duration, Instant};

use diesel::QueryResult;

use crate::jobs::{Job, Next};
use crate::journal::gate::OutboundGate;
use crate::postgres::Conn;
use crate::postgres::statement::statement;

const EVERY: Duration = Duration::from_secs(1);
const MOST_GAPS: i64 = 1000;
/// A long queue is slow to look through, and may take no more than this share of the time.
const SHARE: u32 = 50;

pub struct RecordHeard<'a>(pub &'a OutboundGate);

impl Job for RecordHeard<'_> {
    const NAME: &'static str = "heard";

    fn may_run(&self) -> bool {
        self.0.owns_stream()
    }

    async fn turn(&mut self) -> anyhow::Result<Next> {
        let started = Instant::now();
        if self.0.open().await?.is_some() {
            record(&*self.0.journal.database.pooled().await?, None).await?;
        }
        Ok(Next::WhileBusy(EVERY.max(started.elapsed() * SHARE).min(10 * EVERY)))
    }
}

/// For the destination of that name, or for all.
pub async fn record(conn: &Conn, name: Option<&str>) -> QueryResult<()> {
    statement!("record_heard").bind("name", name).bind("most_gaps", MOST_GAPS).run(conn).await
}
