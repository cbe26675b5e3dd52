//! How the archive stands, for those who cannot or need not open it: the alarms, trimming and `erase`.

use chrono::{DateTime, Utc};
use diesel::prelude::*;
use diesel_async::RunQueryDsl;
use serde::Serialize;

use super::Archive;
use crate::postgres::Conn;
use crate::postgres::schema::archive;

#[derive(Clone, AsChangeset, Queryable, Selectable, Serialize)]
#[diesel(table_name = archive, treat_none_as_null = true)]
pub struct ArchiveState {
    pub stream: String,
    pub next_seq: i64,
    pub first_segment: i64,
    pub last_segment: i64,
    pub webhooks: i64,
    pub bytes: i64,
    pub first_at: Option<DateTime<Utc>>,
    pub copied_at: DateTime<Utc>,
    pub inspected_at: Option<DateTime<Utc>>,
    pub damage: Vec<String>,
    pub last_error: Option<String>,
}

impl ArchiveState {
    /// The first sequence of the stream that is not in the archive.
    pub fn copied_below(&self, stream: &str) -> i64 {
        if self.stream == stream { self.next_seq } else { 0 }
    }
}

/// None if no processor keeps an archive.
pub async fn find(mut conn: &Conn) -> QueryResult<Option<ArchiveState>> {
    archive::table.select(ArchiveState::as_select()).first(&mut conn).await.optional()
}

pub async fn find_or_begin(mut conn: &Conn) -> QueryResult<ArchiveState> {
    if let Some(state) = find(conn).await? {
        return Ok(state);
    }
    let row = diesel::insert_into(archive::table).values(archive::only_row.eq(true));
    row.on_conflict_do_nothing().execute(&mut conn).await?;
    archive::table.select(ArchiveState::as_select()).first(&mut conn).await
}

pub async fn save(mut conn: &Conn, state: &ArchiveState) -> QueryResult<usize> {
    diesel::update(archive::table).set(state).execute(&mut conn).await
}

pub async fn note_failure(mut conn: &Conn, error: &str) -> QueryResult<usize> {
    diesel::update(archive::table).set(archive::last_error.eq(error)).execute(&mut conn).await
}

/// False if there was none.
pub async fn forget(mut conn: &Conn) -> QueryResult<bool> {
    Ok(diesel::delete(archive::table).execute(&mut conn).await? > 0)
}

/// For a command that would do only part of its work without the archive.
pub async fn ensure_none_is_missed(conn: &Conn, given: Option<&Archive>) -> anyhow::Result<()> {
    if given.is_none() && find(conn).await?.is_some() {
        bustia_shared::bad_setting!(
            "BUSTIA_ARCHIVE must be set, since processors keep an archive; if they no longer do, run `archive forget`"
        );
    }
    Ok(())
}
