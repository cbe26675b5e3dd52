//! Hand-written statements, run through diesel and prepared once for each connection.
//!
//! Batches are passed as arrays and `unnest`ed, which diesel's DSL cannot say, and `sql_query` would
//! be prepared again on every call.

use chrono::{DateTime, Utc};
use diesel::QueryResult;
use diesel::data_types::PgTimestamp;
use diesel::deserialize::{self, FromSql, FromSqlRow};
use diesel::pg::{Pg, PgValue};
use diesel::query_builder::{AstPass, Query, QueryFragment, QueryId};
use diesel::result::Error::DeserializationError;
use diesel::serialize::{self, Output, ToSql};
use diesel::sql_types::{self as types, HasSqlType};
use diesel_async::AsyncConnectionCore;
use futures_util::TryStreamExt;
use serde::de::DeserializeOwned;

use super::Conn;
use crate::domain::party::Key;
use crate::domain::time::Time;

/// The SQL type under which a Rust type travels.
pub trait Typed {
    type Sql: 'static;
}

macro_rules! typed {
    ($($(<$($generic:ident),+>)? for $rust:ty => $sql:ty;)+) => {
        $(impl$(<$($generic: Typed),+>)? Typed for $rust { type Sql = $sql; })+
    };
}

typed! {
    for bool => types::Bool;
    for i16 => types::SmallInt;
    for i32 => types::Integer;
    for i64 => types::BigInt;
    for f64 => types::Double;
    for &str => types::Text;
    for String => types::Text;
    for &Key => types::Text;
    for &[u8] => types::Binary;
    for Vec<u8> => types::Binary;
    for Time => types::Timestamptz;
    for DateTime<Utc> => types::Timestamptz;
    <T> for Option<T> => types::Nullable<T::Sql>;
    <T> for Vec<T> => types::Array<T::Sql>;
    <A, B> for (A, B) => (A::Sql, B::Sql);
    <A, B, C> for (A, B, C) => (A::Sql, B::Sql, C::Sql);
    <A, B, C, D, E, F> for (A, B, C, D, E, F) => (A::Sql, B::Sql, C::Sql, D::Sql, E::Sql, F::Sql);
}

/// PostgreSQL counts microseconds from the year 2000.
const SECONDS_TO_2000: i64 = 946_684_800;

impl ToSql<types::Timestamptz, Pg> for Time {
    fn to_sql<'b>(&'b self, out: &mut Output<'b, '_, Pg>) -> serialize::Result {
        let time = PgTimestamp((self.0 - SECONDS_TO_2000) * 1_000_000);
        ToSql::<types::Timestamptz, Pg>::to_sql(&time, &mut out.reborrow())
    }
}

impl ToSql<types::Text, Pg> for Key {
    fn to_sql<'b>(&'b self, out: &mut Output<'b, '_, Pg>) -> serialize::Result {
        ToSql::<types::Text, Pg>::to_sql(&self.0, out)
    }
}

/// A `json` column, decoded with serde.
#[derive(FromSqlRow)]
pub struct Json<T>(pub T);

impl<T> Typed for Json<T> {
    type Sql = types::Text;
}

impl<T: DeserializeOwned> FromSql<types::Text, Pg> for Json<T> {
    fn from_sql(value: PgValue<'_>) -> deserialize::Result<Self> {
        Ok(Self(serde_json::from_slice(value.as_bytes())?))
    }
}

pub fn to_json(value: &impl serde::Serialize) -> QueryResult<String> {
    serde_json::to_string(value).map_err(|error| diesel::result::Error::SerializationError(error.into()))
}

pub struct Sql<'a> {
    text: String,
    binds: Vec<Box<dyn QueryFragment<Pg> + Send + 'a>>,
}

/// Values go in through [`Sql::bind`], never into the text.
pub fn sql<'a>(text: &str) -> Sql<'a> {
    Sql { text: text.to_owned(), binds: Vec::new() }
}

impl<'a> Sql<'a> {
    pub fn bind<T>(mut self, value: T) -> Self
    where
        T: Typed + ToSql<T::Sql, Pg> + Send + 'a,
        Pg: HasSqlType<T::Sql>,
    {
        self.binds.push(Box::new(Bind(value)));
        self
    }

    /// Binds one array, with an element from each row.
    pub fn column<R, T>(self, rows: impl IntoIterator<Item = R>, value: impl FnMut(R) -> T) -> Self
    where
        T: Typed + Send + 'a,
        Pg: HasSqlType<types::Array<T::Sql>>,
        Vec<T>: ToSql<types::Array<T::Sql>, Pg>,
    {
        self.bind::<Vec<T>>(rows.into_iter().map(value).collect())
    }

    pub async fn execute(self, mut conn: &Conn) -> QueryResult<usize> {
        conn.execute_returning_count(self).await
    }

    /// Columns are read by position.
    pub async fn load<T: Typed + FromSqlRow<T::Sql, Pg>>(self, mut conn: &Conn) -> QueryResult<Vec<T>> {
        let rows = conn.load(self).await?;
        rows.and_then(|row| std::future::ready(T::build_from_row(&row).map_err(DeserializationError)))
            .try_collect()
            .await
    }

    pub async fn one<T: Typed + FromSqlRow<T::Sql, Pg>>(self, conn: &Conn) -> QueryResult<T> {
        self.load(conn).await?.pop().ok_or(diesel::NotFound)
    }

    /// Columns are read by name, through JSON. For queries off the hot path.
    pub async fn records<T: DeserializeOwned>(mut self, conn: &Conn) -> QueryResult<Vec<T>> {
        self.text = format!("with record as ({}) select to_json(record) from record", self.text);
        Ok(self.load::<Json<T>>(conn).await?.into_iter().map(|Json(record)| record).collect())
    }
}

struct Bind<T>(T);

impl<T: Typed + ToSql<T::Sql, Pg>> QueryFragment<Pg> for Bind<T>
where
    Pg: HasSqlType<T::Sql>,
{
    fn walk_ast<'b>(&'b self, mut pass: AstPass<'_, 'b, Pg>) -> QueryResult<()> {
        pass.push_bind_param_value_only(&self.0)
    }
}

impl QueryFragment<Pg> for Sql<'_> {
    fn walk_ast<'b>(&'b self, mut pass: AstPass<'_, 'b, Pg>) -> QueryResult<()> {
        pass.push_sql(&self.text);
        self.binds.iter().try_for_each(|bind| bind.walk_ast(pass.reborrow()))
    }
}

impl QueryId for Sql<'_> {
    type QueryId = ();
    const HAS_STATIC_QUERY_ID: bool = false;
}

impl Query for Sql<'_> {
    type SqlType = types::Untyped;
}

/// A statement from diesel's DSL whose text never varies. Diesel would prepare an `update` anew each
/// time, at the cost of a round trip.
pub struct PreparedOnce<Q>(pub Q);

impl<Q: QueryFragment<Pg>> QueryFragment<Pg> for PreparedOnce<Q> {
    fn walk_ast<'b>(&'b self, pass: AstPass<'_, 'b, Pg>) -> QueryResult<()> {
        self.0.walk_ast(pass)
    }

    fn is_safe_to_cache_prepared(&self, _: &Pg) -> QueryResult<bool> {
        Ok(true)
    }
}

impl<Q> QueryId for PreparedOnce<Q> {
    type QueryId = ();
    const HAS_STATIC_QUERY_ID: bool = false;
}

impl<Q: Query> Query for PreparedOnce<Q> {
    type SqlType = Q::SqlType;
}

impl<Q> diesel::query_dsl::RunQueryDslSupport for PreparedOnce<Q> {}
