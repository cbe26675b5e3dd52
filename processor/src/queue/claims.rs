//! What the tables of queued work share.

use std::time::Duration;

use chrono::{DateTime, Utc};
use serde::Serialize;

/// A claim moves the job's time forward by `length`, so that it comes due again if its worker dies. It also
/// stamps the job with `number`, so that a worker which outlasted its claim cannot settle another's.
#[derive(Clone, Copy)]
pub struct Claim {
    pub number: i64,
    pub length: Duration,
}

/// The count stops here, so that asking every few seconds costs little.
pub const DEPTH_COUNTED: i64 = 100_000;

#[derive(Serialize)]
pub struct Depth {
    pub waiting: i64,
    pub oldest: Option<DateTime<Utc>>,
}
