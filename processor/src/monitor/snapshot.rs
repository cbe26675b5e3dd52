//! The state of every stage, right now. Taking one never fails: a stage that is down says why.

use std::time::Duration;

use async_nats::jetstream::stream::{DiscardPolicy, RetentionPolicy, StorageType, Stream};
use bustia_shared::health::Health;
use bustia_shared::roll_call::{self, Answer, GatewayReport, ProcessorReport};
use bustia_shared::stream::max_payload_problem;
use chrono::{DateTime, Utc};
use serde::Serialize;

use crate::broker;
use crate::services::Services;
use crate::store::overview::{self, Troubles};
use crate::store::{installation, migrations};

const DEADLINE: Duration = Duration::from_secs(3);

#[derive(Serialize)]
pub struct Snapshot {
    pub taken_at: DateTime<Utc>,
    pub nats: Reached<Nats>,
    pub database: Reached<Database>,
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Reached<T> {
    Up(T),
    Down { error: String },
}

#[derive(Serialize)]
pub struct Nats {
    pub version: String,
    pub max_payload: usize,
    pub gateways: Vec<GatewayReport>,
    pub processors: Vec<ProcessorReport>,
    pub stream: Option<StreamState>,
    pub setup_problems: Vec<String>,
}

#[derive(Serialize)]
pub struct StreamState {
    pub name: String,
    pub webhooks: u64,
    pub bytes: u64,
    pub first_seq: u64,
    pub last_seq: u64,
    pub created_at: DateTime<Utc>,
    pub first_at: Option<DateTime<Utc>>,
    pub last_at: Option<DateTime<Utc>>,
    pub max_bytes: Option<u64>,
    pub max_age_seconds: Option<u64>,
    pub replicas: usize,
    pub backlog: u64,
    pub backlog_age_seconds: u64,
}

#[derive(Serialize)]
pub struct Database {
    pub pending_migrations: Vec<String>,
    #[serde(flatten)]
    pub troubles: Troubles,
    pub setup_problems: Vec<String>,
}

impl<T> Reached<T> {
    pub fn up(&self) -> Option<&T> {
        if let Self::Up(state) = self { Some(state) } else { None }
    }

    pub fn error(&self) -> Option<&str> {
        if let Self::Down { error } = self { Some(error) } else { None }
    }

    pub async fn by(asking: impl Future<Output = anyhow::Result<T>>) -> Self {
        match tokio::time::timeout(DEADLINE, asking).await {
            Ok(Ok(state)) => Self::Up(state),
            Ok(Err(error)) => Self::Down { error: format!("{error:#}") },
            Err(_) => Self::Down { error: format!("no answer within {} s", DEADLINE.as_secs()) },
        }
    }
}

impl Snapshot {
    pub async fn take(services: &Services) -> Self {
        let (nats, database) =
            tokio::join!(Reached::by(ask_nats(services)), Reached::by(ask_database(services)));
        Self { taken_at: Utc::now(), nats, database }
    }

    pub fn report_to(&self, health: &Health) {
        health.report("NATS", self.nats.up().is_some());
        health.report("PostgreSQL", self.database.up().is_some());
    }

    pub fn stream(&self) -> Option<&StreamState> {
        self.nats.up()?.stream.as_ref()
    }

    /// Gateways forget at a restart, and the stream does not see duplicates, so both are asked.
    pub fn last_accepted_at(&self) -> Option<DateTime<Utc>> {
        let by_gateways =
            self.nats.up()?.gateways.iter().filter_map(|gateway| gateway.last_accepted_at).max();
        by_gateways.max(self.stream().and_then(|stream| stream.last_at))
    }
}

async fn ask_nats(services: &Services) -> anyhow::Result<Nats> {
    let broker = services.broker().await?;
    let stream = broker.find_stream().await?;
    let state =
        async { Ok(if let Some(stream) = &stream { Some(StreamState::of(stream).await?) } else { None }) };
    let (answers, state) = tokio::try_join!(roll_call::call(&broker.client, &broker.namespace), state)?;
    let (mut gateways, mut processors) = (Vec::new(), Vec::new());
    for answer in answers {
        match answer {
            Answer::Gateway(report) => gateways.push(report),
            Answer::Processor(report) => processors.push(report),
        }
    }
    gateways.sort_by(|a, b| a.instance.name.cmp(&b.instance.name));
    processors.sort_by(|a, b| a.instance.name.cmp(&b.instance.name));
    let server = broker.client.server_info();
    let setup_problems = max_payload_problem(&broker.client)
        .into_iter()
        .chain(stream.iter().flat_map(misconfigurations))
        .collect();
    Ok(Nats {
        version: server.version,
        max_payload: server.max_payload,
        gateways,
        processors,
        stream: state,
        setup_problems,
    })
}

/// Start-up never alters a stream, so one that somebody else made may break the promises.
fn misconfigurations(stream: &Stream) -> impl Iterator<Item = String> {
    let config = &stream.cached_info().config;
    let checks = [
        (
            config.storage != StorageType::File,
            "is kept in memory, so a restart of NATS loses it: recreate it with file storage",
        ),
        (
            config.retention != RetentionPolicy::Limits,
            "drops acked webhooks, so nothing can be replayed: recreate it with limits retention",
        ),
        (
            config.discard != DiscardPolicy::New,
            "drops unprocessed webhooks when full: set its discard policy to new",
        ),
    ];
    checks
        .into_iter()
        .filter(|(is_wrong, _)| *is_wrong)
        .map(|(_, problem)| format!("stream {} {problem}", config.name))
}

impl StreamState {
    pub async fn of(stream: &Stream) -> anyhow::Result<Self> {
        let info = stream.cached_info();
        let (backlog, acked_through) = match broker::consumer_info(stream).await? {
            Some(consumer) => {
                (consumer.num_pending + consumer.num_ack_pending as u64, consumer.ack_floor.stream_sequence)
            }
            None => (info.state.messages, 0),
        };
        let oldest = if backlog > 0 { broker::first_from(stream, acked_through + 1).await? } else { None };
        Ok(Self {
            name: info.config.name.clone(),
            webhooks: info.state.messages,
            bytes: info.state.bytes,
            first_seq: info.state.first_sequence,
            last_seq: info.state.last_sequence,
            created_at: bustia_shared::stream::created_at(stream),
            first_at: Some(info.state.first_timestamp).filter(|_| info.state.messages > 0),
            last_at: Some(info.state.last_timestamp).filter(|at| at.timestamp() > 0),
            max_bytes: info.config.max_bytes.try_into().ok(),
            max_age_seconds: Some(info.config.max_age.as_secs()).filter(|seconds| *seconds > 0),
            replicas: info.config.num_replicas,
            backlog,
            backlog_age_seconds: oldest
                .and_then(|message| (Utc::now() - message.time).num_seconds().try_into().ok())
                .unwrap_or(0),
        })
    }
}

async fn ask_database(services: &Services) -> anyhow::Result<Database> {
    let conn = services.database.pooled().await?;
    let pending_migrations = migrations::pending(&conn).await?;
    if !pending_migrations.is_empty() {
        let problem =
            format!("{} migrations are pending: run `bustia-processor migrate`", pending_migrations.len());
        return Ok(Database {
            pending_migrations,
            troubles: Troubles::default(),
            setup_problems: vec![problem],
        });
    }
    let ours = services.settings.nats.namespace.to_string();
    let stranger = installation::namespace(&conn).await?.filter(|owner| *owner != ours);
    let problem = stranger
        .map(|owner| format!("the database belongs to namespace {owner}, and BUSTIA_NAMESPACE is {ours}"));
    Ok(Database {
        pending_migrations,
        troubles: overview::troubles(&conn).await?,
        setup_problems: Vec::from_iter(problem),
    })
}
