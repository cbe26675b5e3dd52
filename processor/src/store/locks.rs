//! Advisory locks. A transaction takes them in this order: erasure, rows of messages, people.

use diesel::QueryResult;

use super::Conn;
use super::sql::sql;

/// "bust" in ASCII, to keep clear of a CRM's locks in the same database.
const OWNER: i32 = 0x6275_7374;

#[derive(Clone, Copy)]
pub enum Lock {
    Migrations = 1,
    /// Shared by every ingest; held alone to erase, so that nothing in flight can miss the erasure.
    Erasure = 2,
    /// One for all identities and leads. It is taken last and held briefly; locks on each identity
    /// cannot cover a merge, whose members are only known after reading.
    People = 3,
    CatchUp = 4,
}

impl Lock {
    pub async fn hold_until_commit(self, conn: &Conn) -> QueryResult<()> {
        self.call("select pg_advisory_xact_lock($1, $2)", conn).await
    }

    pub async fn share_until_commit(self, conn: &Conn) -> QueryResult<()> {
        self.call("select pg_advisory_xact_lock_shared($1, $2)", conn).await
    }

    /// Held across transactions, until released or the connection ends.
    pub async fn try_hold(self, conn: &Conn) -> QueryResult<bool> {
        sql("select pg_try_advisory_lock($1, $2)").bind(OWNER).bind(self as i32).one(conn).await
    }

    pub async fn hold(self, conn: &Conn) -> QueryResult<()> {
        self.call("select pg_advisory_lock($1, $2)", conn).await
    }

    pub async fn release(self, conn: &Conn) -> QueryResult<()> {
        self.call("select pg_advisory_unlock($1, $2)", conn).await
    }

    async fn call(self, statement: &str, conn: &Conn) -> QueryResult<()> {
        sql(statement).bind(OWNER).bind(self as i32).execute(conn).await.map(drop)
    }
}
