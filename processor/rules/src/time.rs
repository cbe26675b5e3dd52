//! Meta's time: whole seconds.

use chrono::{DateTime, Utc};
use diesel::deserialize::FromSqlRow;
use diesel::expression::AsExpression;
use serde::{Deserialize, Serialize};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, AsExpression, FromSqlRow,
)]
#[diesel(sql_type = diesel::sql_types::Timestamptz)]
pub struct Time(pub i64);

impl Time {
    /// Before and after any real time. Finite, so that every client library can read them.
    pub const BEGINNING: Self = Self(0);
    pub const END: Self = Self(253_402_300_799);

    pub fn now() -> Self {
        Utc::now().into()
    }

    /// Clocks disagree a little, so the next hour does not count.
    pub fn is_future(self, now: Self) -> bool {
        self.0 > now.0 + 3600
    }

    /// Days since 1970.
    pub fn day(self) -> i64 {
        self.0.div_euclid(86_400)
    }

    pub fn start_of_day(self) -> Self {
        Self::BEGINNING.plus_days(self.day())
    }

    pub fn plus_days(self, days: i64) -> Self {
        Self(self.0 + days * 86_400)
    }

    pub fn utc(self) -> DateTime<Utc> {
        DateTime::from_timestamp(self.0, 0).unwrap_or_default()
    }
}

impl From<DateTime<Utc>> for Time {
    fn from(time: DateTime<Utc>) -> Self {
        Self(time.timestamp())
    }
}

/// After `since`, up to and including `until`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, diesel::Queryable)]
pub struct Period {
    pub since: Time,
    pub until: Time,
}

impl Period {
    pub const ALWAYS: Self = Self { since: Time::BEGINNING, until: Time::END };

    pub fn contains(self, at: Time) -> bool {
        self.since < at && at <= self.until
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.since < other.until && other.since < self.until
    }

    /// The time in it that is closest to `at`.
    pub fn nearest(self, at: Time) -> Time {
        at.max(Time(self.since.0 + 1)).min(self.until)
    }
}

/// The lesser of two values, either of which may be unknown.
pub fn earliest<T: Ord>(a: Option<T>, b: Option<T>) -> Option<T> {
    a.into_iter().chain(b).min()
}
