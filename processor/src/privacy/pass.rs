//! One pass over the log: the journal, the stream and the archive. It goes by every erasure on record, so those that wait for a pass
//! share the next.

use bustia_rules::erasure::Erasure;
use chrono::{DateTime, Utc};
use diesel::prelude::*;
use diesel_async::RunQueryDsl;
use serde::{Deserialize, Serialize};

use super::scrub::{Scrubbed, Scrubber};
use super::scrub_archive;
use crate::archive::Archive;
use crate::journal::snapshot::{self, Reason};
use crate::journal::{self, Journal};
use crate::postgres::locks::Lock;
use crate::postgres::schema::installation;
use crate::postgres::types::to_json;
use crate::postgres::{Conn, End};

#[derive(Deserialize, Serialize)]
pub struct Pass {
    /// By the database's clock.
    pub began_at: DateTime<Utc>,
    pub stream: Scrubbed,
    /// How many of its webhooks changed. None if there is no archive.
    pub archive: Option<usize>,
}

/// What a pass goes over, besides the stream.
#[derive(Clone, Copy)]
pub struct Stores<'a> {
    pub journal: &'a Journal,
    pub archive: Option<&'a Archive>,
}

/// Ends once a whole pass has been made that began after `since`, here or by anyone else. `unrecorded` are the
/// entries of a dry run. The connection must be the caller's own, since closing it frees the lock after an error.
pub async fn after(
    since: DateTime<Utc>,
    scrubber: &Scrubber<'_>,
    stores: Stores<'_>,
    unrecorded: &[Erasure],
    on_progress: impl FnMut(usize),
) -> anyhow::Result<Pass> {
    let mut conn = scrubber.conn;
    if scrubber.mode.end == End::RollBack {
        return make(scrubber, stores, unrecorded, on_progress).await;
    }
    Lock::Pass.wait_for(conn, || {}).await?;
    let pass = match last(conn).await?.filter(|last| last.began_at > since) {
        Some(shared) => shared,
        None => make(scrubber, stores, &[], on_progress).await?,
    };
    diesel::update(installation::table)
        .set(installation::last_pass.eq(to_json(&pass)?))
        .execute(&mut conn)
        .await?;
    Lock::Pass.release(conn).await?;
    Ok(pass)
}

pub async fn now(mut conn: &Conn) -> QueryResult<DateTime<Utc>> {
    diesel::select(diesel::dsl::now.into_sql::<diesel::sql_types::Timestamptz>()).get_result(&mut conn).await
}

pub async fn last(mut conn: &Conn) -> anyhow::Result<Option<Pass>> {
    let json: Option<String> =
        installation::table.select(installation::last_pass).get_result(&mut conn).await?;
    Ok(json.as_deref().map(serde_json::from_str).transpose()?)
}

async fn make(
    scrubber: &Scrubber<'_>,
    stores: Stores<'_>,
    unrecorded: &[Erasure],
    mut on_progress: impl FnMut(usize),
) -> anyhow::Result<Pass> {
    let Scrubber { conn, mode, .. } = scrubber;
    let (began_at, state) = (now(conn).await?, journal::state::read(conn).await?);
    // A copy of the database leaves the archive alone, since it may be the original's.
    let archive = stores.archive.filter(|_| state.copied_at.is_none());
    if mode.end == End::Commit {
        snapshot::take(stores.journal, Reason::Removal).await?;
        if let Some(copy) = archive.and(stores.journal.archive.as_ref()) {
            Lock::Archive.hold(conn).await?;
            copy.copy_from(conn, &scrubber.broker.journal().await?, &mut Default::default()).await?;
            Lock::Archive.release(conn).await?;
        }
    }
    let stream = scrubber.whole_stream(unrecorded, &mut on_progress).await;
    let archive = match archive {
        Some(archive) => {
            Some(scrub_archive::whole_archive(conn, archive, mode, unrecorded, on_progress).await?)
        }
        None => None,
    };
    Ok(Pass { began_at, stream: stream?, archive })
}
