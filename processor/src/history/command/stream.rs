//! `stream`

use std::io::IsTerminal;
use std::time::Duration;

use async_nats::jetstream::stream::{Config, Stream};
use bustia_shared::stream::{DUPLICATE_WINDOW, parse_age, parse_size};
use bytesize::ByteSize;
use chrono::Utc;
use serde::Serialize;

use crate::archive::archive_state;
use crate::cli::output::{self, Output};
use crate::elapsed::{ago, span};
use crate::history::deletion::{self, Deletion};
use crate::journal::ownership;
use crate::nats::state::{GroupCommit, StreamState};
use crate::nats::{self, Broker, SIDE_STREAMS};
use crate::postgres::connect::Database;
use crate::postgres::connection_info;
use crate::settings::Settings;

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
    /// Say what a lower limit would delete, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Do not ask first
    #[arg(long, short)]
    yes: bool,
}

#[derive(Serialize)]
struct Preview {
    #[serde(flatten)]
    stream: StreamState,
    dry_run: bool,
    would_delete: Option<Deletion>,
}

pub async fn run(options: &Options, settings: &Settings, output: Output) -> anyhow::Result<bool> {
    let broker = Broker::connect(&settings.nats).await?;
    let is_change = options.max_age.is_some()
        || options.max_bytes.is_some()
        || options.replicas.is_some()
        || options.group_commit.is_some();
    let database = settings.database_url.optional()?.map(|url| Database::new(&url)).transpose()?;
    if let Some(database) = database.as_ref().filter(|_| is_change) {
        ensure_ownership(&broker, database).await?;
    }
    let current = broker.stream().await?;
    let state = StreamState::of(&broker, &current).await?;
    let config = options.applied_to(&current, &state, &broker)?;

    let to_delete = deletion::by(&current, options.max_age, options.max_bytes).await?;
    let warning = match &to_delete {
        Some(to_delete) => warn_of(to_delete, &current, database.as_ref()).await?,
        None => "No webhook would be deleted.\n".into(),
    };
    if options.dry_run {
        output.show(&Preview { stream: state, dry_run: true, would_delete: to_delete }, || warning)?;
        return Ok(true);
    }
    if to_delete.is_some() && !options.yes && std::io::stdin().is_terminal() {
        anyhow::ensure!(output::confirms(&warning, "delete")?, "nothing was changed");
    }

    for purpose in SIDE_STREAMS.into_iter().filter(|_| options.replicas.is_some()) {
        if let Some(side) = broker.find_side_stream(purpose).await? {
            let side = Config { num_replicas: config.num_replicas, ..side.cached_info().config.clone() };
            broker.jetstream.update_stream(side).await?;
        }
    }
    if config != current.cached_info().config {
        broker.jetstream.update_stream(config).await?;
    }
    let state = StreamState::of(&broker, &broker.stream().await?).await?;
    output.show(&state, || describe(&state))?;
    Ok(true)
}

impl Options {
    fn applied_to(&self, stream: &Stream, state: &StreamState, broker: &Broker) -> anyhow::Result<Config> {
        let mut config = stream.cached_info().config.clone();
        // NATS applies a lower limit at once, to unprocessed webhooks too.
        let would_lose =
            "that limit would delete webhooks that are not processed yet; let the backlog drain first";
        if let Some(age) = self.max_age {
            anyhow::ensure!(state.backlog == 0 || state.backlog_age_seconds < age.as_secs(), would_lose);
            (config.max_age, config.duplicate_window) = (age, DUPLICATE_WINDOW.min(age));
        }
        if let Some(bytes) = self.max_bytes {
            anyhow::ensure!(state.backlog == 0 || state.bytes <= bytes.unsigned_abs(), would_lose);
            config.max_bytes = bytes;
        }
        if let Some(is_on) = self.group_commit {
            anyhow::ensure!(
                !is_on || bustia_shared::stream::has_group_commit(&broker.client),
                "group commit needs NATS 2.15 or later"
            );
            config.allow_atomic_publish = is_on;
        }
        if let Some(replicas) = self.replicas {
            anyhow::ensure!(
                replicas == 1 || broker.client.server_info().cluster.is_some(),
                "NATS is not a cluster, so it can keep only one replica"
            );
            config.num_replicas = replicas.into();
        }
        Ok(config)
    }
}

/// It fails if there is an archive, and that lacks some of them.
async fn warn_of(
    to_delete: &Deletion,
    stream: &Stream,
    database: Option<&Database>,
) -> anyhow::Result<String> {
    let archive = async { archive_state::find(&*database?.pooled().await.ok()?).await.ok()? }.await;
    let consequence =
        match archive.map(|archive| archive.copied_below(&nats::identity(stream)) > to_delete.to_seq) {
            Some(true) => "The archive keeps them",
            Some(false) => anyhow::bail!(
                "that limit would delete webhooks that are not archived yet; let the archive catch up first"
            ),
            None => "They can then never be replayed",
        };
    let [since, until] = [to_delete.since, to_delete.until].map(|time| time.format("%F %T UTC"));
    Ok(format!(
        "This deletes about {} webhooks from the stream, received from {since} to {until}. {consequence}.\n",
        to_delete.webhooks
    ))
}

/// The limits matter most while the database is down, and then its address must do.
async fn ensure_ownership(broker: &Broker, database: &Database) -> anyhow::Result<()> {
    let reached =
        async { anyhow::Ok(connection_info::of(database, &*database.pooled().await?).await?.id) }.await.ok();
    let verdict = ownership::check(broker, |theirs| match &reached {
        Some(ours) => theirs.is_same_as(ours),
        None => theirs.address == database.address(),
    });
    Ok(verdict.await??)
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
