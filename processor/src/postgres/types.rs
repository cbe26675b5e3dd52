//! The SQL types of a statement's parameters, and columns of JSON.

use bustia_rules::party::{Key, PersonId};
use bustia_rules::time::Time;
use chrono::{DateTime, Utc};
use diesel::deserialize::{self, FromSql, FromSqlRow};
use diesel::pg::{Pg, PgValue};
use diesel::prelude::*;
use diesel::sql_types as sql;
use serde::de::DeserializeOwned;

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
