//! Tells idle processors that there is work.

use diesel_async::RunQueryDsl;

use super::Conn;
use super::functions::pg_notify;

/// A statement that queues work notifies this channel, and PostgreSQL passes that on at the commit.
pub const WAKE_CHANNEL: &str = "bustia_queue";

/// For work that came due in some other way than by being queued.
pub async fn processors(mut conn: &Conn) -> diesel::QueryResult<()> {
    diesel::select(pg_notify(WAKE_CHANNEL, "")).execute(&mut conn).await.map(drop)
}
