//! What the gateway tells the processors, the metrics and the log about the requests that it got.

pub mod dated;
pub mod mismatches;
pub mod record;
pub mod streak;
pub mod tally;
