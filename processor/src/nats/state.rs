//! How the stream stands, and whether its settings keep the promises.

use async_nats::jetstream::stream::{DiscardPolicy, PersistenceMode, RetentionPolicy, StorageType, Stream};
use chrono::{DateTime, Utc};
use serde::Serialize;

use super::Broker;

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
    pub group_commit: GroupCommit,
    pub backlog: u64,
    pub backlog_age_seconds: u64,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum GroupCommit {
    On,
    /// The server has it, and the stream is older or was told not to use it.
    Off,
    Unsupported,
}

/// Start-up never alters a stream, so one that somebody else made may break the promises.
pub fn misconfigurations(stream: &Stream) -> impl Iterator<Item = String> {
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
        (
            config.persist_mode == Some(PersistenceMode::Async),
            "acks before it has written, so a crash loses webhooks that got a 200: recreate it with the default persist mode",
        ),
    ];
    checks
        .into_iter()
        .filter(|(is_wrong, _)| *is_wrong)
        .map(|(_, problem)| format!("stream {} {problem}", config.name))
}

impl StreamState {
    pub async fn of(broker: &Broker, stream: &Stream) -> anyhow::Result<Self> {
        let info = stream.cached_info();
        let (backlog, acked_through) = match super::consumer_info(stream).await? {
            Some(consumer) => {
                (consumer.num_pending + consumer.num_ack_pending as u64, consumer.ack_floor.stream_sequence)
            }
            None => (info.state.messages, 0),
        };
        let oldest = if backlog > 0 { super::first_from(stream, acked_through + 1).await? } else { None };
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
            group_commit: match (
                info.config.allow_atomic_publish,
                bustia_shared::stream::has_group_commit(&broker.client),
            ) {
                (true, _) => GroupCommit::On,
                (false, true) => GroupCommit::Off,
                (false, false) => GroupCommit::Unsupported,
            },
            backlog,
            backlog_age_seconds: oldest
                .and_then(|message| (Utc::now() - message.time).num_seconds().try_into().ok())
                .unwrap_or(0),
        })
    }
}
