//! The only door to PostgreSQL. Plain queries use diesel's DSL over `schema.rs`; what that cannot say is in
//! `sql/`. Functions borrow the caller's connection, so that a change commits with its cause.

pub mod connect;
pub mod connection_info;
pub mod fault;
pub mod functions;
pub mod installation;
pub mod locks;
pub mod migrations;
pub mod pipeline;
pub mod schema;
pub mod server_check;
pub mod setup;
pub mod statement;
#[cfg(test)]
mod tests;
mod tls;
pub mod types;
pub mod wake;
mod watchdog;

use diesel_async::{AnsiTransactionManager, TransactionManager};

pub(crate) use self::pipeline::in_order;

pub type Conn = diesel_async::AsyncPgConnection;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum End {
    Commit,
    /// For a dry run.
    RollBack,
}

/// Lends the connection by shared reference, so that statements can go through [`in_order`].
pub async fn transaction<T, E: From<diesel::result::Error>>(
    conn: &mut Conn,
    end: End,
    work: impl AsyncFnOnce(&Conn) -> Result<T, E>,
) -> Result<T, E> {
    AnsiTransactionManager::begin_transaction(conn).await?;
    let outcome = async {
        let done = work(conn).await?;
        if end == End::Commit {
            locks::wait_for_rows(conn).await?;
        }
        Ok(done)
    };
    let outcome = outcome.await;
    if outcome.is_ok() && end == End::Commit {
        AnsiTransactionManager::commit_transaction(conn).await?;
    } else {
        // If this fails the connection is gone, and the transaction with it.
        AnsiTransactionManager::rollback_transaction(conn).await.ok();
    }
    outcome
}
