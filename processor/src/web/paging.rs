//! What every list shares: a limit, and a cursor that names the last row of the page before.

use std::fmt;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use bustia_rules::time::Time;
use chrono::{DateTime, Utc};
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

#[derive(Clone, Copy)]
pub struct PageSize(pub usize);

impl Default for PageSize {
    fn default() -> Self {
        Self(50)
    }
}

impl<'de> Deserialize<'de> for PageSize {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let size = String::deserialize(deserializer)?.parse().ok().filter(|size| (1..=200).contains(size));
        size.map(Self).ok_or(D::Error::custom("it takes a number from 1 to 200"))
    }
}

impl PageSize {
    /// One more row than fits shows whether there is a next page.
    pub fn with_spare(&self) -> i64 {
        self.0 as i64 + 1
    }

    /// Drops the spare row. If there was one, returns the cursor that leads to the next page.
    pub fn cut<T, P>(&self, rows: &mut Vec<T>, position_of: impl FnOnce(&T) -> P) -> Option<Cursor<P>> {
        let has_more = rows.len() > self.0;
        rows.truncate(self.0);
        rows.last().filter(|_| has_more).map(position_of).map(Cursor)
    }
}

/// The columns that a list is sorted by.
pub trait Position: Serialize + DeserializeOwned {
    /// A caller can make up a cursor, so its values are brought within what PostgreSQL can hold.
    fn storable(self) -> Self;
}

/// The position of a page's last row, which callers see as opaque text.
pub struct Cursor<P>(pub P);

impl<P: Position> fmt::Display for Cursor<P> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let json = serde_json::to_vec(&self.0).map_err(|_| fmt::Error)?;
        formatter.write_str(&BASE64_URL_SAFE_NO_PAD.encode(json))
    }
}

impl<P: Position> Serialize for Cursor<P> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de, P: Position> Deserialize<'de> for Cursor<P> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = BASE64_URL_SAFE_NO_PAD.decode(String::deserialize(deserializer)?).ok();
        match json.and_then(|json| serde_json::from_slice::<P>(&json).ok()) {
            Some(position) => Ok(Self(position.storable())),
            None => Err(D::Error::custom("the cursor is not one that this API gave")),
        }
    }
}

/// A caller can name a time that PostgreSQL cannot hold.
pub fn storable(time: DateTime<Utc>) -> DateTime<Utc> {
    time.clamp(Time::BEGINNING.utc(), Time::END.utc())
}
