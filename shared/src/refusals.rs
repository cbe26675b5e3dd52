//! The record that signatures were refused. It is kept in NATS, so that `wrong_secret` outlives the gateway that
//! raised it, and stands until there is evidence that the secret is right.

use async_nats::jetstream::stream::Config;
use chrono::{DateTime, TimeDelta, Utc};
use serde::{Deserialize, Serialize};

use crate::roll_call::SecretReport;

/// The side stream that holds the last word on each alarm.
pub const STREAM: &str = "alarms";
pub const SUBJECT: &str = "alarms.refused_signatures";
/// Meta does not send its webhooks quite in the order of their dates.
const DISORDER: TimeDelta = TimeDelta::minutes(1);
/// A webhook this young is no retry from before a reset.
const FRESH: TimeDelta = TimeDelta::minutes(2);

/// Stored as JSON, and as `null` once it is explained.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Refusals {
    pub count: usize,
    pub last_at: DateTime<Utc>,
    /// The latest date that a refused webhook gave.
    pub latest_dated: Option<DateTime<Utc>>,
    /// Of the secrets that were in force.
    pub fingerprints: Vec<String>,
}

pub fn stream_config() -> Config {
    Config { max_messages_per_subject: 1, max_bytes: 1 << 20, ..Config::default() }
}

/// After a reset, Meta's retries of older webhooks can still match the old secret. Only a match on a webhook as
/// young as those refused shows that the secret is right.
pub fn is_evidence(
    dated: DateTime<Utc>,
    matched_at: DateTime<Utc>,
    latest_refused: Option<DateTime<Utc>>,
) -> bool {
    matched_at - dated < FRESH || latest_refused.is_none_or(|refused| dated + DISORDER >= refused)
}

impl Refusals {
    pub fn are_explained_by(&self, secret: &SecretReport) -> bool {
        let Some(matched_at) = secret.last_match_at.filter(|at| *at > self.last_at) else { return false };
        !self.fingerprints.contains(&secret.fingerprint)
            || is_evidence(secret.latest_dated.unwrap_or(matched_at), matched_at, self.latest_dated)
    }
}
