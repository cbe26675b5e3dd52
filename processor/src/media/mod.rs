//! Copies media from Meta, whose ids die after 7 days. It works outside any transaction, from rows
//! that ingest wrote, so a failure never costs the message.

pub mod alarms;
pub mod command;
mod copy;
pub mod queries;
pub mod routes;
mod settle;
#[cfg(test)]
mod tests;
mod uncopied;
pub mod upload;

use std::time::Duration;

use bustia_rules::meta_error::Scope;
use bustia_shared::stream::parse_size;
use bustia_shared::throttle::Throttle;
use prometheus_client::registry::Registry;
use tokio_util::sync::CancellationToken;

use self::copy::Failure;
use self::queries::{Copied, MediaRow, NotCopied};
use crate::files::Storage;
use crate::graph::Graph;
use crate::graph::media::DOWNLOAD_TIMEOUT;
use crate::jobs::{Job, Next, Runner};
use crate::metrics::Counters;
use crate::postgres::{Conn, End, transaction};
use crate::queue::claims::Claim;
use crate::queue::retry::RetryPolicy;
use crate::queue::{Jobs, Queue};

const AT_ONCE: usize = 4;
const RETRY_WAITS_SECONDS: [u64; 10] = [2, 10, 60, 600, 3600, 6 * 3600, 12 * 3600, 86_400, 86_400, 86_400];
/// A refused token is no fault of the file, so these attempts are not counted.
const TOKEN_RETRY: Duration = Duration::from_secs(60);

/// Meta allows twenty failed look-ups an hour, so these two wait long. `media retry` hurries them.
const PERMISSION_RETRY: Duration = Duration::from_secs(15 * 60);
const UNKNOWN_ID_RETRY: Duration = Duration::from_secs(3600);

#[derive(clap::Args, Clone, Debug)]
#[command(next_help_heading = "Settings")]
pub struct MediaSettings {
    /// Larger files are not copied
    #[arg(long, env = "BUSTIA_MEDIA_MAX_BYTES", default_value = "100MiB", value_parser = parse_size)]
    media_max_bytes: i64,
}

struct Copier {
    queue: Queue,
    storage: Storage,
    graph: Graph,
    max_bytes: u64,
    retries: RetryPolicy,
    outcomes: Counters,
    log: Throttle,
}

pub fn register(
    runner: &mut Runner,
    queue: &Queue,
    settings: &MediaSettings,
    graph: Option<Graph>,
    storage: Option<Storage>,
    metrics: &mut Registry,
) {
    let outcomes = ["stored", "postponed", "failed"];
    let outcomes =
        Counters::new(metrics, "media", "Attempts to copy a file, by outcome", "outcome", &outcomes);
    if graph.is_some() && storage.is_none() {
        tracing::warn!("media is not copied, since BUSTIA_MEDIA_STORE is not set");
    }
    let has_store = storage.is_some();
    let Some((graph, storage)) = graph.zip(storage) else {
        return runner.add(uncopied::GiveUp { database: queue.database.clone(), has_store });
    };
    runner.add(Copier {
        queue: queue.clone(),
        storage,
        graph,
        max_bytes: settings.media_max_bytes.unsigned_abs(),
        retries: RetryPolicy(RETRY_WAITS_SECONDS.map(Duration::from_secs).into()),
        outcomes,
        log: Throttle::default(),
    });
}

impl Job for Copier {
    const NAME: &'static str = "media";

    fn may_run(&self) -> bool {
        self.queue.gate.owns_stream()
    }

    /// A copy can take minutes, so it is not finished at shutdown: its claim runs out instead.
    async fn turn(&mut self) -> anyhow::Result<Next> {
        // A restart is how a new token or a store arrives.
        let conn = self.queue.database.pooled().await?;
        queries::retry_refused_now(&conn).await?;
        uncopied::take_up(&conn).await?;
        drop(conn);
        self.queue.run(self, &CancellationToken::new()).await;
        Ok(Next::After(Duration::ZERO))
    }
}

impl Jobs for Copier {
    type Job = MediaRow;
    type Outcome = Result<Copied, NotCopied>;

    const CLAIM_LENGTH: Duration = Duration::from_secs(DOWNLOAD_TIMEOUT.as_secs() + 60);

    fn at_once(&self) -> usize {
        AT_ONCE
    }

    async fn has_waiting(&self, conn: &Conn) -> diesel::QueryResult<bool> {
        Ok(queries::depth(conn).await?.waiting > 0)
    }

    async fn claim(&self, conn: &mut Conn, claim: Claim, limit: i64) -> anyhow::Result<Vec<MediaRow>> {
        Ok(queries::claim(conn, claim, limit).await?)
    }

    async fn work(&self, row: &MediaRow) -> Self::Outcome {
        let failure = match copy::copy(&self.graph, &self.storage, row, self.max_bytes).await {
            Ok(copied) => {
                self.outcomes.count("stored");
                return Ok(copied);
            }
            Err(failure) => failure,
        };
        if self.log.allows() {
            tracing::warn!("cannot copy a media file: {failure}");
        }
        let retry_in = match failure {
            Failure::GiveUp(_) => None,
            Failure::Refused(Scope::Token, _) => Some(TOKEN_RETRY),
            Failure::Refused(..) => Some(PERMISSION_RETRY),
            Failure::UnknownId(_) => {
                self.retries.wait_after(row.attempts).map(|wait| wait.max(UNKNOWN_ID_RETRY))
            }
            Failure::Retry(_) | Failure::StaleUrl => self.retries.wait_after(row.attempts),
        };
        self.outcomes.count(if retry_in.is_some() { "postponed" } else { "failed" });
        Err(NotCopied {
            error: failure.to_string(),
            token_refused: matches!(failure, Failure::Refused(..)),
            retry_in,
        })
    }

    async fn settle(&self, conn: &mut Conn, ended: &[(MediaRow, Self::Outcome)]) -> anyhow::Result<()> {
        for (row, outcome) in ended {
            transaction(conn, End::Commit, async |conn| settle::settle(conn, row, outcome).await).await?;
        }
        Ok(())
    }
}
