//! Several statements in one round trip.
//!
//! PostgreSQL runs them in the order written, so a later one may rely on a lock or a row from an earlier. That
//! holds only for functions that send one statement: `join!` first polls its arguments in order, and diesel
//! sends statements in the order that they were first polled.
//!
//! Once one fails, those after it fail too, only because the transaction is aborted. So all are awaited, and
//! the error is that of the first. `try_join!` would give whichever it happened to see first.

use diesel::QueryResult;

use super::Conn;
use super::statement::Statement;

/// Gives a tuple of their results.
macro_rules! in_order {
    (@named [$($name:ident = $named:expr,)*] $next:expr, $($rest:expr,)*) => {
        $crate::postgres::in_order!(@named [$($name = $named,)* result = $next,] $($rest,)*)
    };
    (@named [$($name:ident = $named:expr,)+]) => {{
        let ($($name,)+) = futures_util::join!($($named),+);
        let all = || diesel::QueryResult::Ok(($($name?,)+));
        all()
    }};
    ($($statement:expr),+ $(,)?) => { $crate::postgres::in_order!(@named [] $($statement,)+) };
}
pub(crate) use in_order;

/// These three do what [`transaction`](super::transaction) does, but can share a round trip with other statements.
/// A pool would not see that such a transaction was left open, so they are not for pooled connections.
pub async fn begin(conn: &Conn) -> QueryResult<()> {
    Statement::new("begin").run(conn).await
}

/// After a statement that failed, this rolls back.
pub async fn commit(conn: &Conn) -> QueryResult<()> {
    Statement::new("commit").run(conn).await
}

/// If it fails the connection is gone, and the transaction with it.
pub async fn roll_back(conn: &Conn) {
    Statement::new("rollback").run(conn).await.ok();
}

/// For any number of statements of one kind.
pub async fn each<T>(
    statements: impl IntoIterator<Item: Future<Output = QueryResult<T>>>,
) -> QueryResult<Vec<T>> {
    futures_util::future::join_all(statements).await.into_iter().collect()
}

#[cfg(test)]
mod tests {
    use diesel::result::Error;

    use super::*;

    async fn fails(error: Error, is_slow: bool) -> QueryResult<()> {
        if is_slow {
            tokio::task::yield_now().await;
        }
        Err(error)
    }

    #[tokio::test]
    async fn the_error_is_the_first_statements_even_if_a_later_one_is_seen_first() {
        let (cause, effect) = (|| fails(Error::NotFound, true), || fails(Error::RollbackTransaction, false));
        assert_eq!(in_order!(cause(), effect()), Err(Error::NotFound));
        assert_eq!(each([cause(), effect()]).await, Err(Error::NotFound));
    }
}
