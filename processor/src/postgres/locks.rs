//! Advisory locks. A transaction takes them in this order: journal, erasure, sending, rows of sends and of messages, people.

use std::time::{Duration, Instant};

use diesel::{QueryResult, select};
use diesel_async::RunQueryDsl;

use super::Conn;
use super::fault::Fault;
use super::functions::*;
use super::statement::{Statement, statement};

/// "bust" in ASCII, to keep clear of a CRM's locks in the same database.
const OWNER: i32 = 0x6275_7374;

/// The next number is that of the lock in the trigger `stamp_change`.
pub const OWNER_OF_ID_LANES: i32 = OWNER + 3;
const STUCK_AFTER: Duration = Duration::from_secs(16);
const SHORT_WAIT: &str = "50ms";
const RETRY_EVERY: Duration = Duration::from_millis(500);
pub const REQUEST_PATIENCE: Duration = Duration::from_secs(10);
pub const COMMAND_PATIENCE: Duration = Duration::from_secs(120);

#[derive(Clone, Copy)]
pub enum Lock {
    Migrations = 1,
    /// Shared by every ingest; held alone to erase, so that nothing in flight can miss the erasure.
    Erasure = 2,
    /// Shared by those who lock single people. Held alone where it is known only after reading who will change, as
    /// in a merge.
    People = 3,
    CatchUp = 4,
    /// Held, outside any transaction, by whoever changes the archive's files.
    Archive = 5,
    /// Held to claim sends, so that a number's pace holds across all processors.
    Sending = 6,
    /// Held, outside any transaction, for a pass over the stream and the archive.
    Pass = 7,
    /// Held to write to the journal, or to apply it.
    Journal = 8,
    /// Held, outside any transaction, for a whole snapshot.
    Snapshot = 9,
}

/// From here to the end of the transaction, a locked row fails it almost at once. Whoever holds a lock that
/// all ingest needs must not wait for a CRM.
pub async fn stop_waiting_for_rows(mut conn: &Conn) -> QueryResult<()> {
    select(set_config("lock_timeout", SHORT_WAIT, true)).execute(&mut conn).await.map(drop)
}

/// Undoes [`stop_waiting_for_rows`], if it was called. It comes before rows that only Bustia's own short transactions
/// lock, and before the commit, which takes the lock that `NOTIFY` needs.
pub async fn wait_for_rows(conn: &Conn) -> QueryResult<()> {
    let undoing =
        "select set_config('lock_timeout', '3s', true) where current_setting('lock_timeout') = $short";
    Statement::new(undoing).bind("short", SHORT_WAIT).run(conn).await
}

/// PostgreSQL itself ends a session that is idle in a transaction, but not one whose connection fell silent in
/// the middle of a statement. That would keep its locks until TCP gave up. Returns how many were ended.
pub async fn end_stuck_sessions(mut conn: &Conn) -> QueryResult<usize> {
    let owners = vec![i64::from(OWNER)];
    statement!("end_stuck_sessions")
        .bind("owners", owners)
        .bind("seconds", STUCK_AFTER.as_secs_f64())
        .execute(&mut conn)
        .await
}

/// Runs a transaction again for as long as it fails on a lock, up to `patience`.
pub async fn until_free<T>(
    patience: Duration,
    mut attempt: impl AsyncFnMut() -> anyhow::Result<T>,
) -> anyhow::Result<T> {
    let started = Instant::now();
    loop {
        match attempt().await {
            Err(error)
                if Fault::of(&error).is_some_and(|fault| fault.is_lock_wait() || fault.is_deadlock()) =>
            {
                if started.elapsed() > patience {
                    return Err(error.context("another transaction has locked a lead that this needs"));
                }
                tokio::time::sleep(RETRY_EVERY.mul_f64(rand::random_range(0.5..1.5))).await;
            }
            outcome => return outcome,
        }
    }
}

impl Lock {
    pub async fn hold_until_commit(self, mut conn: &Conn) -> QueryResult<()> {
        select(pg_advisory_xact_lock(OWNER, self as i32)).execute(&mut conn).await.map(drop)
    }

    pub async fn share_until_commit(self, mut conn: &Conn) -> QueryResult<()> {
        select(pg_advisory_xact_lock_shared(OWNER, self as i32)).execute(&mut conn).await.map(drop)
    }

    /// Held across transactions, until released or the connection ends.
    pub async fn try_hold(self, mut conn: &Conn) -> QueryResult<bool> {
        select(pg_try_advisory_lock(OWNER, self as i32)).get_result(&mut conn).await
    }

    /// The same, for a wait that may be longer than a statement is allowed. It calls `meanwhile` as it waits.
    pub async fn wait_for(self, conn: &Conn, meanwhile: impl Fn()) -> QueryResult<()> {
        while !self.try_hold(conn).await? {
            meanwhile();
            tokio::time::sleep(RETRY_EVERY / 2).await;
        }
        Ok(())
    }

    pub async fn hold(self, mut conn: &Conn) -> QueryResult<()> {
        select(pg_advisory_lock(OWNER, self as i32)).execute(&mut conn).await.map(drop)
    }

    pub async fn release(self, mut conn: &Conn) -> QueryResult<()> {
        select(pg_advisory_unlock(OWNER, self as i32)).execute(&mut conn).await.map(drop)
    }
}
