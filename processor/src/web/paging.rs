//! What every list shares: a limit, and a cursor that names the last row of the page before.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use bustia_rules::time::Time;
use chrono::{DateTime, Utc};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::problem::Problem;

pub struct PageSize(pub usize);

impl PageSize {
    pub fn new(limit: Option<u8>) -> Result<Self, Problem> {
        match limit.unwrap_or(50) {
            size @ 1..=200 => Ok(Self(size.into())),
            _ => Err(Problem::Malformed("limit must be from 1 to 200".into())),
        }
    }

    /// One more row than fits shows whether there is a next page.
    pub fn with_spare(&self) -> i64 {
        self.0 as i64 + 1
    }

    /// Drops the spare row. If there was one, returns the last of the page.
    pub fn cut<'a, T>(&self, rows: &'a mut Vec<T>) -> Option<&'a T> {
        let has_more = rows.len() > self.0;
        rows.truncate(self.0);
        rows.last().filter(|_| has_more)
    }
}

pub fn write_cursor(place: &impl Serialize) -> Option<String> {
    Some(BASE64_URL_SAFE_NO_PAD.encode(serde_json::to_vec(place).ok()?))
}

pub fn read_cursor<T: DeserializeOwned>(cursor: &str) -> Result<T, Problem> {
    let read = || serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(cursor).ok()?).ok();
    read().ok_or_else(foreign_cursor)
}

pub fn foreign_cursor() -> Problem {
    Problem::Malformed("the cursor is not one that this API gave".into())
}

/// A caller can name a time that PostgreSQL cannot hold.
pub fn storable(time: DateTime<Utc>) -> DateTime<Utc> {
    time.clamp(Time::BEGINNING.utc(), Time::END.utc())
}
