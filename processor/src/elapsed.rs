//! Lengths of time, for people.

use chrono::{DateTime, Utc};

/// In one unit, rounded down.
pub fn span(seconds: u64) -> String {
    match seconds {
        0..120 => format!("{seconds} s"),
        120..7200 => format!("{} min", seconds / 60),
        7200..172_800 => format!("{} h", seconds / 3600),
        _ => format!("{} days", seconds / 86_400),
    }
}

pub fn ago(time: Option<DateTime<Utc>>) -> String {
    time.map_or_else(
        || "never".into(),
        |time| format!("{} ago", span((Utc::now() - time).num_seconds().max(0).unsigned_abs())),
    )
}
