//! The processor's side of NATS: the stream, its durable consumer, and readers of history.

mod lazy;
pub mod reader;
mod records;
pub mod state;

use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::Context;
use async_nats::jetstream::consumer::{AckPolicy, DeliverPolicy, Info, PullConsumer, pull};
use async_nats::jetstream::context::ConsumerInfoErrorKind;
use async_nats::jetstream::stream::{Config, RawMessageErrorKind, Stream};
use async_nats::jetstream::{self, message::StreamMessage};
use bustia_shared::namespace::Namespace;
use bustia_shared::nats::NatsSettings;
use bustia_shared::stream;
use bustia_whatsapp::Webhook;

pub use self::lazy::Nats;
pub use self::records::Owner;

/// The side stream that records which alarms have been announced.
pub const ALARMS: &str = bustia_shared::refusals::STREAM;
pub const JOURNAL: &str = "journal";
pub const SIDE_STREAMS: [&str; 3] = [ALARMS, JOURNAL, records::PURPOSE];
/// On what is left of a stored webhook after a cut. Its value is that webhook's sequence.
pub const REWRITTEN_HEADER: &str = "Bustia-Rewritten";
pub const CONSUMER: &str = "processor";
/// How long a killed processor's batch waits. A living one extends it with progress acks.
const ACK_WAIT: Duration = Duration::from_secs(10);
/// Shared by all processors, so it must hold two batches for each of many.
const MAX_ACK_PENDING: i64 = 100_000;

/// The bounds of one pull. The byte limit must hold the largest webhook.
pub const PULL_WEBHOOKS: usize = 1000;
pub const PULL_BYTES: usize = 4 * 1024 * 1024 + 4096;

#[derive(Clone)]
pub struct Broker {
    pub client: async_nats::Client,
    pub jetstream: jetstream::Context,
    pub namespace: Namespace,
}

impl Broker {
    pub async fn connect(settings: &NatsSettings) -> anyhow::Result<Self> {
        let client = settings.connect().await?;
        Ok(Self { jetstream: jetstream::new(client.clone()), client, namespace: settings.namespace.clone() })
    }

    pub async fn find_stream(&self) -> anyhow::Result<Option<Stream>> {
        stream::find(&self.jetstream, &self.namespace.stream()).await
    }

    pub async fn stream(&self) -> anyhow::Result<Stream> {
        let missing = || {
            format!("stream {} does not exist; a gateway or a processor creates it", self.namespace.stream())
        };
        self.find_stream().await?.with_context(missing)
    }

    pub async fn find_side_stream(&self, purpose: &str) -> anyhow::Result<Option<Stream>> {
        stream::find(&self.jetstream, &self.namespace.side_stream(purpose)).await
    }

    /// Rises with each reconnection. NATS may have been restored in between, so that sequences from
    /// before name other webhooks.
    pub fn connection_number(&self) -> u64 {
        self.client.statistics().connects.load(Ordering::Relaxed)
    }

    pub async fn side_stream(&self, purpose: &str, config: Config) -> anyhow::Result<Stream> {
        stream::side(&self.jetstream, &self.namespace, purpose, config).await
    }
}

/// If it does not exist, it is made to start at the sequence `first`.
pub async fn durable_consumer(
    stream: &Stream,
    namespace: &Namespace,
    first: i64,
) -> anyhow::Result<PullConsumer> {
    let config = pull::Config {
        deliver_policy: match first {
            1 => DeliverPolicy::All,
            _ => DeliverPolicy::ByStartSequence { start_sequence: first.unsigned_abs() },
        },
        durable_name: Some(CONSUMER.into()),
        // It filters nothing. Without one, NATS 2.9.10 forgets every unacked delivery when history is trimmed.
        filter_subject: namespace.webhooks(),
        ack_policy: AckPolicy::Explicit,
        ack_wait: ACK_WAIT,
        max_ack_pending: MAX_ACK_PENDING,
        // A limit would strand webhooks during a long outage, and say nothing.
        max_deliver: -1,
        ..pull::Config::default()
    };
    Ok(stream.get_or_create_consumer(CONSUMER, config).await?)
}

pub async fn consumer_info(stream: &Stream) -> anyhow::Result<Option<Info>> {
    match stream.consumer_info(CONSUMER).await {
        Ok(info) => Ok(Some(info)),
        Err(error) if error.kind() == ConsumerInfoErrorKind::NotFound => Ok(None),
        Err(error) => Err(error.into()),
    }
}

/// Tells one life of the stream from the next, whose sequences start again.
pub fn identity(stream: &Stream) -> String {
    stream::created_at(stream).to_rfc3339()
}

/// The first sequence that it holds, as of its cached state.
pub fn start_of(stream: &Stream) -> i64 {
    stream.cached_info().state.first_sequence.cast_signed().max(1)
}

/// The sequence that its next webhook gets, as of its cached state.
pub fn end_of(stream: &Stream) -> i64 {
    stream.cached_info().state.last_sequence.cast_signed() + 1
}

/// The first webhook at or after `sequence`.
pub async fn first_from(stream: &Stream, sequence: u64) -> anyhow::Result<Option<StreamMessage>> {
    none_if_missing(stream.get_first_raw_message_by_subject(">", sequence.max(1)).await)
}

pub fn none_if_missing(
    found: Result<StreamMessage, jetstream::stream::RawMessageError>,
) -> anyhow::Result<Option<StreamMessage>> {
    match found {
        Ok(message) => Ok(Some(message)),
        Err(error) if error.kind() == RawMessageErrorKind::NoMessageFound => Ok(None),
        Err(error) => Err(error.into()),
    }
}

pub fn parse(message: &jetstream::Message) -> anyhow::Result<Webhook> {
    unparsed(message).map(Webhook::with_items)
}

/// With no items, for a reader that wants only the bytes.
pub fn unparsed(message: &jetstream::Message) -> anyhow::Result<Webhook> {
    let info = message.info().map_err(anyhow::Error::from_boxed)?;
    let signature = message.headers.as_ref().and_then(|headers| headers.get(stream::SIGNATURE_HEADER));
    let webhook =
        Webhook::unparsed(message.payload.clone(), Some(info.stream_sequence.try_into()?), info.published);
    let is_rewritten =
        message.headers.as_ref().is_some_and(|headers| headers.get(REWRITTEN_HEADER).is_some());
    Ok(Webhook { signature: signature.map(ToString::to_string), is_rewritten, ..webhook })
}

/// The client's own time-out does not cover the wait to send a request, so work on NATS is wrapped in this.
pub async fn in_time<T>(work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    tokio::time::timeout(Duration::from_secs(10), work).await.context("NATS does not answer")?
}
