//! Which database, and which of its server's processes, a connection has reached.

use bustia_shared::roll_call::DatabaseId;
use chrono::{DateTime, Utc};
use diesel::prelude::*;
use diesel::sql_types::{Bool, Integer, Text, Timestamptz};
use diesel_async::RunQueryDsl;

use super::Conn;
use super::connect::Database;
use super::statement::statement;

pub struct ConnectionInfo {
    pub id: DatabaseId,
    /// It changes on one connection only behind a pooler in transaction mode.
    pub backend: i32,
    pub is_read_only: bool,
}

#[derive(QueryableByName)]
struct Row {
    #[diesel(sql_type = Text)]
    origin: String,
    #[diesel(sql_type = Timestamptz)]
    server_started_at: DateTime<Utc>,
    #[diesel(sql_type = Integer)]
    timeline: i32,
    #[diesel(sql_type = Integer)]
    backend: i32,
    #[diesel(sql_type = Bool)]
    is_read_only: bool,
}

pub async fn of(database: &Database, mut conn: &Conn) -> QueryResult<ConnectionInfo> {
    let Row { origin, server_started_at, timeline, backend, is_read_only } =
        statement!("connection_info").get_result(&mut conn).await?;
    Ok(ConnectionInfo {
        id: DatabaseId { origin, server_started_at, timeline, address: database.address() },
        backend,
        is_read_only,
    })
}
