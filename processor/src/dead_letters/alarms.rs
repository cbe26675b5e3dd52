//! The alarm about items that could not be stored.

use chrono::{TimeDelta, Utc};
use diesel::prelude::*;
use diesel_async::RunQueryDsl;
use serde::Serialize;

use crate::alarms::Raised::While;
use crate::alarms::Severity::Critical;
use crate::alarms::{Now, Rule};
use crate::postgres::Conn;
use crate::postgres::schema::dead_letter_rows as letters;

pub const RULES: &[Rule<Status>] = &[Rule {
    name: "dead_letters",
    severity: Critical,
    title: "Some items could not be stored",
    remedy: "Meta sent something unusable, or a constraint refused it. See `bustia-processor dead-letters list`, then retry or discard them.",
    raised: While(parked_lately),
}];

#[derive(Default, Serialize)]
pub struct Status {
    pub dead_letters: i64,
    /// Parked in the last 24 hours, and neither retried nor discarded.
    new_dead_letters: i64,
}

pub async fn status(mut conn: &Conn) -> QueryResult<Status> {
    let parked = letters::table.filter(letters::raw.is_not_null());
    let lately = parked.filter(letters::parked_at.gt(Utc::now() - TimeDelta::hours(24)));
    Ok(Status {
        dead_letters: parked.count().get_result(&mut conn).await?,
        new_dead_letters: lately.count().get_result(&mut conn).await?,
    })
}

fn parked_lately(status: &Status, _: &Now) -> Option<String> {
    (status.new_dead_letters > 0).then(|| format!("{} parked in the last 24 hours.", status.new_dead_letters))
}
