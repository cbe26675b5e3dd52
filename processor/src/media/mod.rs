//! Copies media from Meta, whose ids die after 7 days. It works outside any transaction, from rows
//! that ingest wrote, so a failure never costs the message.

mod copy;
mod graph;
pub mod storage;

use std::time::Duration;

use bustia_shared::stream::parse_size;
use bustia_shared::throttle::Throttle;
use bustia_shared::{bad_setting, secret_setting};
use futures_util::future::join_all;

use self::copy::Failure;
use self::graph::Graph;
use self::storage::Storage;
use crate::services::Services;
use crate::store::media::{self, MediaRow};
use crate::store::{Conn, End, transaction};

const WORKERS: usize = 4;
const IDLE_POLL: Duration = Duration::from_millis(500);
const LEASE: Duration = Duration::from_secs(graph::TIMEOUT.as_secs() + 60);
const RETRY_WAITS_SECONDS: [u64; 10] = [2, 10, 60, 600, 3600, 6 * 3600, 12 * 3600, 86_400, 86_400, 86_400];
/// A refused token is no fault of the file, so these attempts are not counted.
const TOKEN_RETRY: Duration = Duration::from_secs(60);

secret_setting!(
    GraphToken,
    "graph-token",
    "WHATSAPP_GRAPH_TOKEN",
    "A Graph API token; turns the copying of media on"
);

#[derive(clap::Args, Clone, Debug)]
#[command(next_help_heading = "Settings")]
pub struct MediaSettings {
    #[command(flatten)]
    token: GraphToken,
    /// The Graph API, with its version
    #[arg(long, env = "WHATSAPP_GRAPH_URL", default_value = "https://graph.facebook.com/v23.0", value_parser = crate::http::parse_url)]
    graph_url: url::Url,
    /// Larger files are not copied
    #[arg(long, env = "BUSTIA_MEDIA_MAX_BYTES", default_value = "100MiB", value_parser = parse_size)]
    media_max_bytes: i64,
}

pub struct Copier<'a> {
    services: &'a Services,
    storage: &'a Storage,
    graph: Graph,
    max_bytes: u64,
    log: Throttle,
}

impl<'a> Copier<'a> {
    /// None if no token is set.
    pub fn new(services: &'a Services, settings: &MediaSettings) -> anyhow::Result<Option<Self>> {
        if settings.token.optional()?.is_none() {
            return Ok(None);
        }
        let Some(storage) = &services.storage else {
            bad_setting!("BUSTIA_MEDIA_STORE must be set along with WHATSAPP_GRAPH_TOKEN")
        };
        let graph = Graph::new(settings.graph_url.clone(), settings.token.clone())?;
        Ok(Some(Self {
            services,
            storage,
            graph,
            max_bytes: settings.media_max_bytes.unsigned_abs(),
            log: Throttle::default(),
        }))
    }

    pub async fn run(&self) {
        while !self.services.clearance.is_served() {
            tokio::time::sleep(IDLE_POLL).await;
        }
        if let Ok(conn) = self.services.database.pooled().await {
            media::retry_refused_now(&conn).await.ok();
        }
        let worker = async |_| {
            loop {
                // If the database fails, the lease runs out and the row comes due again.
                if !self.copy_next().await.unwrap_or(false) {
                    tokio::time::sleep(IDLE_POLL).await;
                }
            }
        };
        join_all((0..WORKERS).map(worker)).await;
    }

    async fn copy_next(&self) -> anyhow::Result<bool> {
        let database = &self.services.database;
        let broker = self.services.broker().await?;
        let claim = async |conn: &Conn| {
            let row = media::claim(conn, LEASE).await?;
            if row.is_some() {
                self.services.clearance.check(broker, conn).await?;
            }
            anyhow::Ok(row)
        };
        let Some(row) = transaction(&mut *database.pooled().await?, End::Commit, claim).await? else {
            return Ok(false);
        };
        let copied = copy::copy(&self.graph, self.storage, &row, self.max_bytes).await;
        let conn = database.pooled().await?;
        let outcome = match copied {
            Ok((size, sha256)) => media::mark_stored(&conn, &row, size, &sha256).await.map(|_| "stored")?,
            Err(failure) => {
                if self.log.allows() {
                    tracing::warn!("cannot copy a media file: {failure}");
                }
                let wait = wait_after(&failure, &row);
                media::postpone(
                    &conn,
                    &row.wamid,
                    &failure.to_string(),
                    matches!(failure, Failure::TokenRefused),
                    wait,
                )
                .await?;
                if wait.is_some() { "postponed" } else { "failed" }
            }
        };
        self.services.metrics.media.get_or_create(&[("outcome", outcome)]).inc();
        Ok(true)
    }
}

fn wait_after(failure: &Failure, row: &MediaRow) -> Option<Duration> {
    match failure {
        Failure::GiveUp(_) => None,
        Failure::TokenRefused => Some(TOKEN_RETRY),
        Failure::Retry(_) | Failure::StaleUrl => {
            RETRY_WAITS_SECONDS.get(usize::try_from(row.attempts - 1).ok()?).copied().map(Duration::from_secs)
        }
    }
}
