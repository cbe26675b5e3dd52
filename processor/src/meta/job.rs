//! Repeats the check. All instances take turns through the database, where `status` and the console also find it.

use std::time::Duration;

use bustia_rules::finding::{Finding, Outcome};
use chrono::{TimeDelta, Utc};

use super::meta_check;
use crate::graph::Graph;
use crate::jobs::{Job, Next};
use crate::nats::Nats;
use crate::postgres::connect::Database;

/// The app's secret and its URL take one call, with the app's own token. So their alarms stand within a minute.
const EVERY: TimeDelta = TimeDelta::seconds(40);
/// The rest are management calls, of which a new account has 200 an hour for all its tools.
const ACCOUNTS_EVERY: TimeDelta = TimeDelta::minutes(10);
const FAULTY_ACCOUNTS_EVERY: TimeDelta = TimeDelta::minutes(3);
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
        let earlier = meta_check::parts(&*self.database.pooled().await?).await?;
        let app = super::check_app(&self.graph, Some(&self.nats)).await?;
        let mut was_throttled = app.was_throttled;
        if earlier.accounts_due_at <= Utc::now() {
            let accounts = super::check_accounts(&self.graph).await?;
            was_throttled |= accounts.was_throttled;
            let found = keeping_unrefuted(accounts.findings, earlier.of_accounts.0);
            let has_fault =
                found.iter().any(|finding| matches!(finding.outcome, Outcome::Fault | Outcome::Unanswered));
            let next_in = if has_fault { FAULTY_ACCOUNTS_EVERY } else { ACCOUNTS_EVERY };
            meta_check::save_accounts(&*self.database.pooled().await?, &found, next_in).await?;
        }
        let conn = self.database.pooled().await?;
        meta_check::save_app(&conn, &keeping_unrefuted(app.findings, earlier.of_app.0)).await?;
        if was_throttled {
            meta_check::put_off(&conn, AFTER_THROTTLING).await?;
        }
        Ok(())
    }
}

/// A fault is not mended by Meta's saying nothing.
fn keeping_unrefuted(mut found: Vec<Finding>, mut earlier: Vec<Finding>) -> Vec<Finding> {
    if found.iter().any(|finding| finding.outcome == Outcome::Unanswered) {
        earlier
            .retain(|old| old.outcome == Outcome::Fault && found.iter().all(|new| new.detail != old.detail));
        found.extend(earlier);
    }
    found
}
