//! Which database, and which of its server's processes, a connection has reached.

use bustia_shared::roll_call::DatabaseId;
use diesel::QueryResult;

use super::Conn;
use super::connect::Database;
use super::sql::sql;

pub struct Whereabouts {
    pub id: DatabaseId,
    /// It changes on one connection only behind a pooler in transaction mode.
    pub backend: i32,
    pub is_read_only: bool,
}

pub async fn of(database: &Database, conn: &Conn) -> QueryResult<Whereabouts> {
    let query = sql("select system_identifier || '/' || (select oid from pg_database where datname = current_database()),
                            pg_postmaster_start_time(), pg_backend_pid(), current_setting('transaction_read_only')::boolean
                     from pg_control_system()");
    let ((origin, server_started_at), (backend, is_read_only)) = query.one(conn).await?;
    Ok(Whereabouts {
        id: DatabaseId { origin, server_started_at, address: database.address() },
        backend,
        is_read_only,
    })
}
