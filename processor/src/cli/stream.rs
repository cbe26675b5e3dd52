//! `stream`

use std::time::Duration;

use bustia_shared::stream::{DUPLICATE_WINDOW, parse_age, parse_size};
use bytesize::ByteSize;
use chrono::Utc;

use super::output::Output;
use crate::broker::state::{GroupCommit, StreamState};
use crate::broker::{Broker, SIDE_STREAMS};
use crate::config::Settings;
use crate::history::served;
use crate::monitor::elapsed::{ago, span};
use crate::store::connect::Database;
use crate::store::whereabouts;

#[derive(clap::Args, Debug)]
pub struct Options {
    /// Keep webhooks this long, such as 30d
    #[arg(long, value_parser = parse_age)]
    max_age: Option<Duration>,
    /// Use at most this much disk, such as 20GiB
    #[arg(long, value_parser = parse_size)]
    max_bytes: Option<i64>,
    /// Keep a copy on this many servers of the cluster
    #[arg(long, value_parser = clap::value_parser!(u8).range(1..=5))]
    replicas: Option<u8>,
    /// Let gateways store many webhooks with one sync; it needs NATS 2.15
    #[arg(long, value_name = "BOOL", value_parser = clap::builder::BoolishValueParser::new())]
    group_commit: Option<bool>,
}

pub async fn run(options: &Options, settings: &Settings, output: Output) -> anyhow::Result<bool> {
    let broker = Broker::connect(&settings.nats).await?;
    let is_change = options.max_age.is_some()
        || options.max_bytes.is_some()
        || options.replicas.is_some()
        || options.group_commit.is_some();
    if let Some(url) = settings.database_url.optional()?.filter(|_| is_change) {
        ensure_served(&broker, &Database::new(&url)?).await?;
    }
    let current = broker.stream().await?;
    let state = StreamState::of(&broker, &current).await?;
    let mut config = current.cached_info().config.clone();
    // NATS applies a lower limit at once, to unprocessed webhooks too.
    let would_lose =
        "that limit would delete webhooks that are not processed yet; let the backlog drain first";
    if let Some(age) = options.max_age {
        anyhow::ensure!(state.backlog == 0 || state.backlog_age_seconds < age.as_secs(), would_lose);
        (config.max_age, config.duplicate_window) = (age, DUPLICATE_WINDOW.min(age));
    }
    if let Some(bytes) = options.max_bytes {
        anyhow::ensure!(state.backlog == 0 || state.bytes <= bytes.unsigned_abs(), would_lose);
        config.max_bytes = bytes;
    }
    if let Some(is_on) = options.group_commit {
        anyhow::ensure!(
            !is_on || bustia_shared::stream::has_group_commit(&broker.client),
            "group commit needs NATS 2.15 or later"
        );
        config.allow_atomic_publish = is_on;
    }
    if let Some(replicas) = options.replicas {
        anyhow::ensure!(
            replicas == 1 || broker.client.server_info().cluster.is_some(),
            "NATS is not a cluster, so it can keep only one replica"
        );
        config.num_replicas = replicas.into();
        for purpose in SIDE_STREAMS {
            if let Some(side) = broker.find_side_stream(purpose).await? {
                let mut side = side.cached_info().config.clone();
                side.num_replicas = config.num_replicas;
                broker.jetstream.update_stream(side).await?;
            }
        }
    }
    if config != current.cached_info().config {
        broker.jetstream.update_stream(config).await?;
    }
    let state = StreamState::of(&broker, &broker.stream().await?).await?;
    output.show(&state, || describe(&state))?;
    Ok(true)
}

/// The limits matter most while the database is down, and then its address must do.
async fn ensure_served(broker: &Broker, database: &Database) -> anyhow::Result<()> {
    let reached =
        async { anyhow::Ok(whereabouts::of(database, &*database.pooled().await?).await?.id) }.await.ok();
    let served = served::check(broker, |theirs| match &reached {
        Some(ours) => theirs.is_same_as(ours),
        None => theirs.address == database.address(),
    });
    Ok(served.await??)
}

pub fn describe(stream: &StreamState) -> String {
    let advice = match stream.group_commit {
        GroupCommit::On => "",
        GroupCommit::Off => {
            "  If NATS syncs each message, `stream --group-commit true` lets it take several times as many.\n"
        }
        GroupCommit::Unsupported => {
            "  If NATS syncs each message, NATS 2.15 with group commit takes several times as many.\n"
        }
    };
    let none = || "none".to_owned();
    let history =
        stream.first_at.map_or_else(none, |first| span((Utc::now() - first).num_seconds().unsigned_abs()));
    format!(
        "Stream {}\n  holds     {} webhooks, {}, sequences {} to {}\n  history   {history}; the last came {}\n  \
         backlog   {}, the oldest waiting {}\n  limits    size {}, age {}\n  replicas  {}\n{advice}",
        stream.name,
        stream.webhooks,
        ByteSize(stream.bytes),
        stream.first_seq,
        stream.last_seq,
        ago(stream.last_at),
        stream.backlog,
        span(stream.backlog_age_seconds),
        stream.max_bytes.map_or_else(none, |bytes| ByteSize(bytes).to_string()),
        stream.max_age_seconds.map_or_else(none, span),
        stream.replicas,
    )
}
