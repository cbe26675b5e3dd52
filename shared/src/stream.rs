//! The stream of raw webhooks. Whichever service starts first creates it; neither alters it.

use std::time::Duration;

use async_nats::jetstream::context::{CreateStreamErrorKind, GetStreamErrorKind};
use async_nats::jetstream::stream::{Config, DiscardPolicy, RetentionPolicy, StorageType, Stream};
use async_nats::jetstream::{self, ErrorCode};
use bytesize::ByteSize;
use chrono::{DateTime, Utc};

use crate::bad_setting;
use crate::namespace::Namespace;

pub const SIGNATURE_HEADER: &str = "X-Hub-Signature-256";
/// Meta sends up to 3 MB.
pub const MAX_BODY_BYTES: usize = 7 * 512 * 1024;
/// The largest body, with room for its headers.
pub const NEEDED_MAX_PAYLOAD: usize = MAX_BODY_BYTES + 4096;
/// Only saves work: PostgreSQL's unique keys are what hold across Meta's week of retries.
pub const DUPLICATE_WINDOW: Duration = Duration::from_secs(120);
const SINCE: &str = ", since ";

#[derive(clap::Args, Clone, Debug)]
#[command(next_help_heading = "Settings")]
pub struct StreamLimits {
    /// How long a new stream keeps webhooks
    #[arg(long, env = "BUSTIA_STREAM_MAX_AGE", default_value = "90d", value_parser = parse_age)]
    stream_max_age: Duration,
    /// How much disk a new stream may use
    #[arg(long, env = "BUSTIA_STREAM_MAX_BYTES", default_value = "4GiB", value_parser = parse_size)]
    stream_max_bytes: i64,
    /// How many NATS servers hold a copy of a new stream
    #[arg(long, env = "BUSTIA_STREAM_REPLICAS", default_value_t = 1, value_parser = clap::value_parser!(u8).range(1..=5))]
    stream_replicas: u8,
}

pub fn parse_age(text: &str) -> Result<Duration, String> {
    let allowed = Duration::from_secs(1)..=Duration::from_secs(100 * 366 * 86_400);
    let age = humantime::parse_duration(text).map_err(|error| error.to_string())?;
    if allowed.contains(&age) { Ok(age) } else { Err("use a period from 1s to 100 years".into()) }
}

pub fn parse_size(text: &str) -> Result<i64, String> {
    let size: ByteSize = text.parse()?;
    i64::try_from(size.as_u64()).ok().filter(|bytes| *bytes >= 1_000_000).ok_or("use at least 1MB".into())
}

pub async fn ensure(
    jetstream: &jetstream::Context,
    namespace: &Namespace,
    limits: &StreamLimits,
) -> anyhow::Result<Stream> {
    let config = Config {
        name: namespace.stream(),
        description: Some(dated("Raw webhooks for Bustia")),
        subjects: vec![namespace.webhooks()],
        storage: StorageType::File,
        // Replay needs messages that were acked, and a full stream must refuse rather than forget.
        retention: RetentionPolicy::Limits,
        discard: DiscardPolicy::New,
        max_age: limits.stream_max_age,
        max_bytes: limits.stream_max_bytes,
        num_replicas: limits.stream_replicas.into(),
        duplicate_window: DUPLICATE_WINDOW.min(limits.stream_max_age),
        allow_atomic_publish: has_group_commit(&jetstream.client()),
        ..Config::default()
    };
    get_or_create(jetstream, config).await
}

/// Whether the server syncs an atomic batch once, and not once for each message.
pub fn has_group_commit(client: &async_nats::Client) -> bool {
    client.is_server_compatible(2, 15, 0)
}

/// A description for a new stream, which [`created_at`] reads.
pub fn dated(description: &str) -> String {
    format!("{description}{SINCE}{}", Utc::now().to_rfc3339())
}

/// From the description, because NATS's own `created` moves when a stream is updated between two restarts.
pub fn created_at(stream: &Stream) -> DateTime<Utc> {
    let info = stream.cached_info();
    let described = || info.config.description.as_ref()?.split_once(SINCE)?.1.parse().ok();
    described().unwrap_or(info.created)
}

pub async fn find(jetstream: &jetstream::Context, name: &str) -> anyhow::Result<Option<Stream>> {
    match jetstream.get_stream(name).await {
        Ok(stream) => Ok(Some(stream)),
        Err(error) => match error.kind() {
            GetStreamErrorKind::JetStream(cause) if cause.error_code() == ErrorCode::STREAM_NOT_FOUND => {
                Ok(None)
            }
            _ => anyhow::bail!("JetStream does not answer for stream {name} (is it enabled?): {error}"),
        },
    }
}

/// A small stream on the subjects `<namespace>.<purpose>.>`, with as many replicas as the main one. `config` must have a
/// size limit, since some accounts refuse a stream without one.
pub async fn side(
    jetstream: &jetstream::Context,
    namespace: &Namespace,
    purpose: &str,
    config: Config,
) -> anyhow::Result<Stream> {
    let main = find(jetstream, &namespace.stream()).await?;
    let config = Config {
        name: namespace.side_stream(purpose),
        subjects: vec![namespace.subject(&format!("{purpose}.>"))],
        num_replicas: main.map_or(1, |stream| stream.cached_info().config.num_replicas),
        ..config
    };
    get_or_create(jetstream, config).await
}

pub async fn get_or_create(jetstream: &jetstream::Context, config: Config) -> anyhow::Result<Stream> {
    let name = config.name.clone();
    if let Some(stream) = find(jetstream, &name).await? {
        return Ok(stream);
    }
    let error = match jetstream.create_stream(config).await {
        Ok(stream) => return Ok(stream),
        Err(error) => error,
    };
    if let CreateStreamErrorKind::JetStream(cause) = error.kind() {
        match cause.error_code() {
            ErrorCode::STREAM_NAME_EXIST => return Ok(jetstream.get_stream(&name).await?),
            ErrorCode::STORAGE_RESOURCES_EXCEEDED => {
                // Another service may have created it just now, and reserved the space.
                if let Some(stream) = find(jetstream, &name).await? {
                    return Ok(stream);
                }
                bad_setting!("BUSTIA_STREAM_MAX_BYTES is more than NATS can reserve; lower it or add disk")
            }
            ErrorCode::STREAM_REPLICAS_NOT_SUPPORTED => {
                bad_setting!("BUSTIA_STREAM_REPLICAS is above 1, but NATS is not a cluster")
            }
            _ => {}
        }
    }
    anyhow::bail!("cannot create stream {name}: {error}")
}

/// What to tell the operator, if the server would refuse Meta's largest webhooks.
pub fn max_payload_problem(client: &async_nats::Client) -> Option<String> {
    let limit = client.server_info().max_payload;
    (limit < NEEDED_MAX_PAYLOAD).then(|| {
        format!("NATS accepts {limit} bytes a message and Meta sends up to 3 MB: set `max_payload: 4MB` in nats-server's configuration")
    })
}
