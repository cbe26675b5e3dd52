//! Housekeeping: purges what is past the retention period, in batches too small to stall ingest.

use std::time::Duration;

use super::{media_trash, purge};
use crate::files::Storage;
use crate::ingest::tables::traffic;
use crate::jobs::{Job, Next};
use crate::journal::gate::OutboundGate;
use crate::postgres::connect::Database;
use crate::postgres::setup::Setup;
use crate::postgres::{Conn, locks};

const EVERY: Duration = Duration::from_secs(5);
const ROWS_AT_ONCE: i64 = 500;
const FILES_AT_ONCE: i64 = 100;
const PAUSE: Duration = Duration::from_millis(20);

pub struct Housekeeper<'a> {
    pub database: &'a Database,
    pub setup: &'a Setup,
    pub storage: Option<&'a Storage>,
    pub gate: &'a OutboundGate,
    /// Whether the last turn left more to purge.
    pub is_purging: bool,
}

impl Job for Housekeeper<'_> {
    const NAME: &'static str = "retention";
    const RETRY_AFTER: Duration = EVERY;
    const HAS_SHORT_TURNS: bool = true;

    /// A staging copy may be pointed at production's files.
    fn may_run(&self) -> bool {
        self.gate.owns_stream()
    }

    async fn turn(&mut self) -> anyhow::Result<Next> {
        let conn = self.database.pooled().await?;
        if !std::mem::take(&mut self.is_purging) {
            self.tidy(&conn).await?;
        }
        self.is_purging = self.purge_some(&conn).await? > 0;
        Ok(if self.is_purging { Next::After(PAUSE) } else { Next::WhileBusy(EVERY) })
    }
}

impl Housekeeper<'_> {
    async fn tidy(&self, conn: &Conn) -> anyhow::Result<()> {
        if locks::end_stuck_sessions(conn).await? > 0 {
            tracing::warn!(
                "ended a session of PostgreSQL that held a lock, and whose client had fallen silent"
            );
        }
        traffic::forget_old(conn).await?;

        self.setup.advance_horizon(conn).await?;
        Ok(())
    }

    /// Rows first, since they put their files in the trash. Returns how many went.
    async fn purge_some(&self, conn: &Conn) -> anyhow::Result<usize> {
        let rows = if self.setup.retention.is_some() { purge::purge(conn, ROWS_AT_ONCE).await? } else { 0 };
        match self.storage {
            Some(storage) if rows == 0 => delete_some_trash(conn, storage).await,
            _ => Ok(rows as usize),
        }
    }
}

/// Deletes files whose rows were erased or purged, and returns how many. Call it until that is 0.
pub async fn delete_some_trash(conn: &Conn, storage: &Storage) -> anyhow::Result<usize> {
    let paths = media_trash::trash(conn, FILES_AT_ONCE).await?;
    for path in &paths {
        storage.delete(path).await?;
    }
    Ok(if paths.is_empty() { 0 } else { media_trash::forget_trash(conn, paths).await? })
}
