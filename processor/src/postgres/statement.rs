//! Runs a statement from `sql/`, whose parameters are named like `$wamid`.
//!
//! Diesel's `sql_query`, and its `update`, are prepared anew on every call. That costs a round trip and a
//! plan each time, so the two types here ask it to prepare them once for each connection.

use diesel::pg::Pg;
use diesel::prelude::*;
use diesel::query_builder::{AstPass, Query, QueryFragment, QueryId};
use diesel::query_dsl::RunQueryDslSupport;
use diesel::serialize::ToSql;
use diesel::sql_types::{Array, HasSqlType, Untyped};

use super::Conn;
use super::types::Typed;

/// The statement in `sql/NAME.sql`.
macro_rules! statement {
    ($name:literal) => {
        $crate::postgres::statement::Statement::new(include_str!(concat!("sql/", $name, ".sql")))
    };
}
pub(crate) use statement;

pub struct Statement<'a> {
    text: &'static str,
    parameters: Vec<(&'static str, Box<dyn QueryFragment<Pg> + Send + 'a>)>,
}

impl<'a> Statement<'a> {
    pub fn new(text: &'static str) -> Self {
        Self { text, parameters: Vec::new() }
    }

    pub fn bind<T>(mut self, name: &'static str, value: T) -> Self
    where
        T: Typed + ToSql<T::Sql, Pg> + Send + 'a,
        Pg: HasSqlType<T::Sql>,
    {
        self.parameters.push((name, Box::new(Parameter(value))));
        self
    }

    /// For one whose result says nothing.
    pub async fn run(self, mut conn: &Conn) -> QueryResult<()> {
        diesel_async::RunQueryDsl::execute(self, &mut conn).await.map(drop)
    }

    /// Binds an array with an element from each row, for the statement to `unnest`.
    pub fn column<R, T>(
        self,
        name: &'static str,
        rows: impl IntoIterator<Item = R>,
        value: impl FnMut(R) -> T,
    ) -> Self
    where
        T: Typed + Send + 'a,
        Pg: HasSqlType<Array<T::Sql>>,
        Vec<T>: ToSql<Array<T::Sql>, Pg>,
    {
        self.bind::<Vec<T>>(name, rows.into_iter().map(value).collect())
    }
}

impl QueryFragment<Pg> for Statement<'_> {
    fn walk_ast<'b>(&'b self, mut pass: AstPass<'_, 'b, Pg>) -> QueryResult<()> {
        let (mut pieces, mut sent) = (self.text.split('$'), Vec::new());
        pass.push_sql(pieces.next().unwrap_or_default());
        for piece in pieces {
            let rest = piece.trim_start_matches(|c: char| c.is_ascii_lowercase() || c == '_');
            let name = piece.strip_suffix(rest).unwrap_or_default();
            if let Some(index) = sent.iter().position(|earlier| *earlier == name) {
                pass.push_sql(&format!("${}", index + 1));
            } else {
                let unbound =
                    || diesel::result::Error::QueryBuilderError(format!("${name} is not bound").into());
                let (_, value) =
                    self.parameters.iter().find(|(bound, _)| *bound == name).ok_or_else(unbound)?;
                value.walk_ast(pass.reborrow())?;
                sent.push(name);
            }
            pass.push_sql(rest);
        }
        Ok(())
    }
}

impl QueryId for Statement<'_> {
    type QueryId = ();
    const HAS_STATIC_QUERY_ID: bool = false;
}

impl Query for Statement<'_> {
    type SqlType = Untyped;
}

impl RunQueryDslSupport for Statement<'_> {}

struct Parameter<T>(T);

impl<T: Typed + ToSql<T::Sql, Pg>> QueryFragment<Pg> for Parameter<T>
where
    Pg: HasSqlType<T::Sql>,
{
    fn walk_ast<'b>(&'b self, mut pass: AstPass<'_, 'b, Pg>) -> QueryResult<()> {
        pass.push_bind_param(&self.0)
    }
}

/// A statement from the DSL that has one text, or very few. This is the one use of diesel's feature for third-party
/// backends.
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

impl<Q> RunQueryDslSupport for PreparedOnce<Q> {}
