//! Repeats the check. All instances take turns through the database, where `status` and the console also find it.

use std::time::Duration;

use bustia_rules::finding::Outcome;
use chrono::{TimeDelta, Utc};

use super::meta_check;
use crate::graph::Graph;
use crate::jobs::{Job, Next};
use crate::nats::Nats;
use crate::postgres::connect::Database;

/// Two calls count against the app's 200 an hour, and an alarm still stands within a minute.
const EVERY: TimeDelta = TimeDelta::seconds(40);
const AFTER_THROTTLING: TimeDelta = TimeDelta::minutes(10);
const SHORTEST_PAUSE: Duration = Duration::from_secs(1);

pub struct RepeatedCheck<F> {
    pub graph: Graph,
    pub database: Database,
    pub nats: Nats,
    /// Called after each check that this instance made.
    pub on_checked: F,
}

impl<F: Fn()> Job for RepeatedCheck<F> {
    const NAME: &'static str = "meta check";

    async fn turn(&mut self) -> anyhow::Result<Next> {
        if meta_check::take_turn(&*self.database.pooled().await?, EVERY).await? {
            self.check().await?;
            (self.on_checked)();
        }
        let due_in = meta_check::next_due(&*self.database.pooled().await?).await? - Utc::now();
        Ok(Next::After(due_in.min(EVERY).to_std().unwrap_or_default().max(SHORTEST_PAUSE)))
    }
}

impl<F> RepeatedCheck<F> {
    async fn check(&self) -> anyhow::Result<()> {
        let mut report = super::check(&self.graph, Some(&self.nats)).await?;
        let conn = self.database.pooled().await?;
        // A fault is not mended by Meta's saying nothing.
        if report.findings.iter().any(|finding| finding.outcome == Outcome::Unanswered) {
            let mut earlier =
                meta_check::latest(&conn).await?.map(|check| check.findings.0).unwrap_or_default();
            earlier.retain(|old| {
                old.outcome == Outcome::Fault && report.findings.iter().all(|new| new.detail != old.detail)
            });
            report.findings.extend(earlier);
        }
        meta_check::save(&conn, &report.findings).await?;
        if report.was_throttled {
            meta_check::put_off(&conn, AFTER_THROTTLING).await?;
        }
        Ok(())
    }
}
