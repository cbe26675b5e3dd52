//! Housekeeping: purges what is past the retention period, in batches too small to stall ingest.

use std::time::Duration;

use bustia_shared::throttle::Throttle;

use crate::services::{Services, horizon};
use crate::store::{retention, traffic};

const EVERY: Duration = Duration::from_secs(5);
const BATCH: i64 = 500;
const PAUSE: Duration = Duration::from_millis(20);

pub async fn run(services: &Services) -> ! {
    let log = Throttle::default();
    loop {
        if let Err(error) = tidy(services).await
            && log.allows()
        {
            tracing::warn!("cannot purge old data, and will retry: {error:#}");
        }
        tokio::time::sleep(EVERY).await;
    }
}

async fn tidy(services: &Services) -> anyhow::Result<()> {
    services.health.check_in("retention");
    // A staging copy may be pointed at production's files.
    if !services.clearance.is_served() {
        return Ok(());
    }
    let conn = services.database.pooled().await?;
    traffic::forget_old(&conn).await?;
    if let Some(period) = services.settings.retention {
        retention::advance_horizon(&conn, horizon(period)).await?;
        while retention::purge(&conn, BATCH).await? > 0 {
            services.health.check_in("retention");
            tokio::time::sleep(PAUSE).await;
        }
    }
    if let Some(storage) = &services.storage {
        while storage.delete_some_trash(&conn).await? > 0 {
            services.health.check_in("retention");
        }
    }
    Ok(())
}
