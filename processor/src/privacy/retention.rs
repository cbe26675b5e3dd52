//! Housekeeping: purges what is past the retention period, in batches too small to stall ingest.

use std::time::Duration;

use bustia_shared::health::Health;
use bustia_shared::throttle::Throttle;

use super::{media_trash, purge};
use crate::files::Storage;
use crate::ingest::tables::traffic;
use crate::jobs::activity::Activity;
use crate::ownership::gate::Clearance;
use crate::postgres::connect::Database;
use crate::postgres::setup::Setup;
use crate::postgres::{Conn, locks};

const EVERY: Duration = Duration::from_secs(5);
const ROUNDS_WHILE_IDLE: usize = 7;
const ROWS_AT_ONCE: i64 = 500;
const FILES_AT_ONCE: i64 = 100;
const PAUSE: Duration = Duration::from_millis(20);

pub struct Housekeeper<'a> {
    pub database: &'a Database,
    pub setup: &'a Setup,
    pub storage: Option<&'a Storage>,
    pub clearance: &'a Clearance,
    pub health: &'a Health,
    pub activity: &'a Activity,
}

impl Housekeeper<'_> {
    pub async fn run(&self) -> ! {
        let log = Throttle::default();
        loop {
            self.health.check_in("retention");
            // A staging copy may be pointed at production's files.
            if self.clearance.is_served()
                && let Err(error) = self.tidy().await
                && log.allows()
            {
                tracing::warn!("cannot purge old data, and will retry: {error:#}");
            }
            for _ in 0..ROUNDS_WHILE_IDLE {
                tokio::time::sleep(EVERY).await;
                if !self.activity.is_idle() {
                    break;
                }
            }
        }
    }

    async fn tidy(&self) -> anyhow::Result<()> {
        let conn = self.database.pooled().await?;
        if locks::end_stuck_sessions(&conn).await? > 0 {
            tracing::warn!(
                "ended a session of PostgreSQL that held a lock, and whose client had fallen silent"
            );
        }
        traffic::forget_old(&conn).await?;
        self.setup.advance_horizon(&conn).await?;
        while self.setup.retention.is_some() && purge::purge(&conn, ROWS_AT_ONCE).await? > 0 {
            self.health.check_in("retention");
            tokio::time::sleep(PAUSE).await;
        }
        while let Some(storage) = self.storage
            && delete_some_trash(&conn, storage).await? > 0
        {
            self.health.check_in("retention");
        }
        Ok(())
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
