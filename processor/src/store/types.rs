//! How the domain's types travel to and from PostgreSQL.

use chrono::{DateTime, Utc};
use diesel::data_types::PgTimestamp;
use diesel::deserialize::{self, FromSql, FromSqlRow};
use diesel::pg::{Pg, PgValue};
use diesel::prelude::*;
use diesel::serialize::{self, Output, ToSql};
use diesel::sql_types as sql;
use serde::de::DeserializeOwned;

use crate::domain::link::Evidence;
use crate::domain::party::{Key, PersonId};
use crate::domain::time::Time;

/// The SQL type under which a parameter of a statement travels.
pub trait Typed {
    type Sql: 'static;
}

macro_rules! typed {
    ($($(<$generic:ident>)? for $rust:ty => $sql:ty;)+) => {
        $(impl$(<$generic: Typed>)? Typed for $rust { type Sql = $sql; })+
    };
}

typed! {
    for bool => sql::Bool;
    for i16 => sql::SmallInt;
    for i32 => sql::Integer;
    for i64 => sql::BigInt;
    for PersonId => sql::BigInt;
    for f64 => sql::Double;
    for &str => sql::Text;
    for String => sql::Text;
    for &Key => sql::Text;
    for &[u8] => sql::Binary;
    for Time => sql::Timestamptz;
    for DateTime<Utc> => sql::Timestamptz;
    <T> for Option<T> => sql::Nullable<T::Sql>;
    <T> for Vec<T> => sql::Array<T::Sql>;
}

/// For a newtype that is stored as what it wraps.
macro_rules! stored_as_inner {
    ($rust:ident($inner:ty) => $sql:ty) => {
        impl ToSql<$sql, Pg> for $rust {
            fn to_sql<'b>(&'b self, out: &mut Output<'b, '_, Pg>) -> serialize::Result {
                ToSql::<$sql, Pg>::to_sql(&self.0, out)
            }
        }

        impl FromSql<$sql, Pg> for $rust {
            fn from_sql(value: PgValue<'_>) -> deserialize::Result<Self> {
                <$inner as FromSql<$sql, Pg>>::from_sql(value).map(Self)
            }
        }
    };
}

stored_as_inner!(Key(String) => sql::Text);
stored_as_inner!(PersonId(i64) => sql::BigInt);

impl ToSql<sql::Timestamptz, Pg> for Time {
    fn to_sql<'b>(&'b self, out: &mut Output<'b, '_, Pg>) -> serialize::Result {
        /// PostgreSQL counts microseconds from the year 2000.
        const SECONDS_TO_2000: i64 = 946_684_800;
        let time = PgTimestamp((self.0 - SECONDS_TO_2000) * 1_000_000);
        ToSql::<sql::Timestamptz, Pg>::to_sql(&time, &mut out.reborrow())
    }
}

impl FromSql<sql::Timestamptz, Pg> for Time {
    fn from_sql(value: PgValue<'_>) -> deserialize::Result<Self> {
        <DateTime<Utc> as FromSql<sql::Timestamptz, Pg>>::from_sql(value).map(Self::from)
    }
}

impl FromSql<sql::Text, Pg> for Evidence {
    fn from_sql(value: PgValue<'_>) -> deserialize::Result<Self> {
        Ok(str::from_utf8(value.as_bytes())?.parse()?)
    }
}

/// A `json` column, decoded with serde.
#[derive(FromSqlRow, serde::Serialize)]
pub struct Json<T>(pub T);

impl<T: DeserializeOwned> FromSql<sql::Json, Pg> for Json<T> {
    fn from_sql(value: PgValue<'_>) -> deserialize::Result<Self> {
        Ok(Self(serde_json::from_slice(value.as_bytes())?))
    }
}

pub fn to_json(value: &impl serde::Serialize) -> QueryResult<String> {
    serde_json::to_string(value).map_err(|error| diesel::result::Error::SerializationError(error.into()))
}
