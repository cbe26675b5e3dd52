//! Follows what a CRM does to `leads` in SQL.

use std::time::Duration;

use bustia_rules::party::PersonId;
use bustia_shared::throttle::Throttle;

use super::{edit, lead_edits};
use crate::ingest::Mode;
use crate::jobs::{Job, Next};
use crate::journal::gate::OutboundGate;
use crate::journal::state::ensure_has_journal;
use crate::postgres::connect::Database;
use crate::postgres::fault::Fault;
use crate::postgres::{End, transaction};

const EVERY: Duration = Duration::from_millis(400);
const PAGE: i64 = 100;

pub struct Follower<'a> {
    pub database: &'a Database,
    pub gate: &'a OutboundGate,
    pub mode: Mode,
    pub log: Throttle,
}

impl Job for Follower<'_> {
    const NAME: &'static str = "lead edits";

    fn may_run(&self) -> bool {
        self.gate.owns_stream()
    }

    async fn turn(&mut self) -> anyhow::Result<Next> {
        let found_any = self.follow_all().await?;
        Ok(if found_any { Next::After(EVERY) } else { Next::AfterCommit(EVERY) })
    }
}

impl Follower<'_> {
    /// One that fails, as when its lead is locked, waits for the next round and holds up no other. Returns whether
    /// there were any.
    async fn follow_all(&self) -> anyhow::Result<bool> {
        let (mut conn, mut last) = (self.database.pooled().await?, PersonId(i64::MIN));
        loop {
            let page = lead_edits::after(&conn, last, PAGE).await?;
            for id in page.iter().copied() {
                match transaction(&mut conn, End::Commit, async |conn| {
                    ensure_has_journal(conn).await?;
                    edit::follow(conn, id, &self.mode).await
                })
                .await
                {
                    Ok(Some(refusal)) => {
                        tracing::warn!(lead = id.0, "put back a phone that was set in SQL: {refusal}")
                    }
                    Err(error) if self.log.allows() => {
                        tracing::warn!(
                            lead = id.0,
                            "cannot follow a phone that was set in SQL, and will retry: {}",
                            Fault::without_data(&error)
                        );
                    }
                    Ok(None) | Err(_) => {}
                }
            }
            let Some(id) = page.last() else { return Ok(last != PersonId(i64::MIN)) };
            last = *id;
        }
    }
}
