//! Where the database stands in its log. The migration `journal` says what each column means.

use bustia_shared::roll_call::DatabaseId;
use chrono::{DateTime, Utc};
use diesel::dsl::now;
use diesel::prelude::*;
use diesel_async::RunQueryDsl;

use crate::postgres::functions::incarnation;
use crate::postgres::locks::Lock;
use crate::postgres::schema::{inherited_files, journal, media};
use crate::postgres::statement::PreparedOnce;
use crate::postgres::statement::statement;
use crate::postgres::types::Json;
use crate::postgres::{Conn, in_order, pipeline};
use diesel::sql_types::{Bool, Text, Timestamptz};

#[derive(Clone, QueryableByName)]
#[diesel(table_name = journal)]
pub struct State {
    pub entry_at: Option<DateTime<Utc>>,
    pub entry_seq: i64,
    pub copied_at: Option<DateTime<Utc>>,
    pub refilled_at: Option<DateTime<Utc>>,
    pub needs_snapshot: bool,
    pub snapshot_at: Option<DateTime<Utc>>,
    pub snapshot_bytes: i64,
    pub later_bytes: i64,
    pub released_send_seq: Option<i64>,
    /// It changes whenever the database may have lost what it committed.
    #[diesel(sql_type = Text)]
    pub incarnation: String,
    #[diesel(sql_type = Bool)]
    pub has_met_a_journal: bool,
    /// Whether it is known to have every entry, so that it may decide.
    #[diesel(sql_type = Bool)]
    pub has_journal: bool,
    /// Whether it is known to have every acked webhook too, so that it may send and tell.
    #[diesel(sql_type = Bool)]
    pub has_webhooks: bool,
    #[diesel(sql_type = Bool)]
    pub has_facts: bool,
    #[diesel(sql_type = Timestamptz)]
    pub read_at: DateTime<Utc>,
}

pub async fn read(mut conn: &Conn) -> QueryResult<State> {
    statement!("state").get_result(&mut conn).await
}

pub async fn has_journal(mut conn: &Conn) -> QueryResult<bool> {
    journal::table
        .select(journal::has_journal_in.is_not_distinct_from(incarnation().nullable()))
        .get_result(&mut conn)
        .await
}

/// For the transaction of a job that decides something. On a restored database it could decide again, and differently,
/// what the journal already holds.
pub async fn ensure_has_journal(conn: &Conn) -> anyhow::Result<()> {
    anyhow::ensure!(has_journal(conn).await?, "the database may have been restored");
    Ok(())
}

/// Saves the position and what concerns snapshots. The caller holds the lock on the journal.
pub async fn save(mut conn: &Conn, state: &State) -> QueryResult<usize> {
    let change = (
        journal::entry_at.eq(state.entry_at),
        journal::entry_seq.eq(state.entry_seq),
        journal::refilled_at.eq(state.refilled_at),
        journal::needs_snapshot.eq(state.needs_snapshot),
        journal::snapshot_at.eq(state.snapshot_at),
        journal::snapshot_bytes.eq(state.snapshot_bytes),
        journal::later_bytes.eq(state.later_bytes),
    );
    PreparedOnce(diesel::update(journal::table).set(change)).execute(&mut conn).await
}

pub async fn confirm_journal(mut conn: &Conn) -> QueryResult<usize> {
    diesel::update(journal::table)
        .set(journal::has_journal_in.eq(incarnation().nullable()))
        .execute(&mut conn)
        .await
}

pub async fn confirm_webhooks(mut conn: &Conn) -> QueryResult<usize> {
    diesel::update(journal::table)
        .set(journal::has_webhooks_in.eq(incarnation().nullable()))
        .execute(&mut conn)
        .await
}

/// From now on nothing is decided, stored or sent until the database has caught up.
pub async fn doubt(mut conn: &Conn) -> QueryResult<usize> {
    let confirmed = journal::table.filter(journal::has_journal_in.is_distinct_from(""));
    diesel::update(confirmed)
        .set((journal::has_journal_in.eq(""), journal::has_webhooks_in.eq("")))
        .execute(&mut conn)
        .await
}

pub async fn home(mut conn: &Conn) -> QueryResult<Option<DatabaseId>> {
    let home: Option<Json<DatabaseId>> = journal::table.select(journal::home).get_result(&mut conn).await?;
    Ok(home.map(|Json(home)| home))
}

pub async fn set_home(mut conn: &Conn, home: &DatabaseId) -> QueryResult<usize> {
    diesel::update(journal::table).set(journal::home.eq(serde_json::json!(home))).execute(&mut conn).await
}

/// All that it now holds becomes inert.
pub async fn become_copy(mut conn: &Conn) -> QueryResult<()> {
    diesel::update(journal::table).set(journal::copied_at.eq(now)).execute(&mut conn).await?;
    let files = diesel::insert_into(inherited_files::table).values(media::table.select(media::path));
    files.into_columns(inherited_files::path).on_conflict_do_nothing().execute(&mut conn).await?;
    // The original deletes what was in the trash, and keeps the archive.
    diesel::delete(crate::postgres::schema::media_trash::table).execute(&mut conn).await?;
    diesel::delete(crate::postgres::schema::archive::table).execute(&mut conn).await.map(drop)
}

pub async fn stop_being_copy(conn: &Conn) -> QueryResult<()> {
    let original = diesel::update(journal::table).set(journal::copied_at.eq(None::<DateTime<Utc>>));
    let (mut first, mut second) = (conn, conn);
    in_order!(original.execute(&mut first), diesel::delete(inherited_files::table).execute(&mut second))
        .map(drop)
}

/// For a copy that has had a log of its own, and so is at no place in this one.
pub async fn forget_position(mut conn: &Conn) -> QueryResult<usize> {
    let nowhere = (journal::entry_at.eq(None::<DateTime<Utc>>), journal::entry_seq.eq(0));
    diesel::update(journal::table).set(nowhere).execute(&mut conn).await
}

/// Under the journal's lock, or whoever is shipping would save the state that it read over the request. It is a
/// [`pipeline`] transaction, so the connection must not be a pooled one.
pub async fn ask_for_snapshot(conn: &Conn) -> QueryResult<()> {
    let (asking, mut asker) = (diesel::update(journal::table).set(journal::needs_snapshot.eq(true)), conn);
    in_order!(
        pipeline::begin(conn),
        Lock::Journal.hold_until_commit(conn),
        asking.execute(&mut asker),
        pipeline::commit(conn)
    )
    .map(drop)
}
