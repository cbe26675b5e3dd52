//! Repeats the check. All instances take turns through the database, where `status` and the console also find it.

use std::time::Duration;

use bustia_rules::finding::Outcome;
use chrono::{TimeDelta, Utc};

use super::meta_check;
use crate::graph::Graph;
use crate::health::snapshot::Sources;

/// Two calls count against the app's 200 an hour, and an alarm still stands within a minute.
const EVERY: TimeDelta = TimeDelta::seconds(40);
const AFTER_THROTTLING: TimeDelta = TimeDelta::minutes(10);
const SHORTEST_PAUSE: Duration = Duration::from_secs(1);

/// Calls `on_checked` after each check that this instance made.
pub async fn run(graph: &Graph, sources: &Sources, on_checked: impl Fn()) -> ! {
    loop {
        // Other alarms tell of an outage.
        let due_in =
            take_turn(graph, sources, &on_checked).await.ok().and_then(|wait| wait.min(EVERY).to_std().ok());
        tokio::time::sleep(due_in.unwrap_or_default().max(SHORTEST_PAUSE)).await;
    }
}

/// Returns the time until the next.
async fn take_turn(graph: &Graph, sources: &Sources, on_checked: impl Fn()) -> anyhow::Result<TimeDelta> {
    if meta_check::take_turn(&*sources.database.pooled().await?, EVERY).await? {
        let mut report = super::check(graph, Some(&sources.nats)).await?;
        let conn = sources.database.pooled().await?;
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
        on_checked();
    }
    Ok(meta_check::next_due(&*sources.database.pooled().await?).await? - Utc::now())
}
