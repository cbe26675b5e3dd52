//! Pulls and parses while the previous batch is being written. Each webhook goes to the inbox as it
//! arrives, so nothing lingers to fill a batch.

use std::sync::Arc;
use std::time::Duration;

use async_nats::jetstream::consumer::PullConsumer;
use futures_util::StreamExt;
use tokio_util::sync::CancellationToken;

use super::inbox::Inbox;
use crate::broker::{self, Broker, CONSUMER, PULL_BYTES};

/// An open pull cannot be withdrawn, so this is also how long a shutdown waits for one.
const PULL_EXPIRES: Duration = Duration::from_millis(500);
const SILENCE_DEADLINE: Duration = Duration::from_secs(2);
const RETRY_EVERY: Duration = Duration::from_millis(250);

pub async fn run(broker: Broker, inbox: Arc<Inbox>, shutdown: CancellationToken) {
    let mut consumer = None;
    while let Some(room) = shutdown.run_until_cancelled(inbox.room()).await {
        if let Err(error) = pull(&broker, &mut consumer, room, &inbox).await {
            // The session's own checks report the outage, and recreate the consumer if it is gone.
            tracing::debug!("cannot fetch: {error:#}");
            tokio::time::sleep(RETRY_EVERY).await;
        }
    }
    inbox.close();
}

async fn pull(
    broker: &Broker,
    slot: &mut Option<PullConsumer>,
    room: usize,
    inbox: &Inbox,
) -> anyhow::Result<()> {
    anyhow::ensure!(bustia_shared::nats::is_connected(&broker.client), "NATS is down");
    let consumer = match slot.take() {
        Some(consumer) => consumer,
        None => broker.jetstream.get_consumer_from_stream(CONSUMER, broker.namespace.stream()).await?,
    };
    let mut messages =
        consumer.batch().max_messages(room).max_bytes(PULL_BYTES).expires(PULL_EXPIRES).messages().await?;
    let mut has_received = false;
    while let Some(message) = tokio::time::timeout(SILENCE_DEADLINE, messages.next()).await? {
        match message {
            Ok(message) => inbox.put(broker::parse(&message)?, message.message.reply),
            // The server's way of saying that the byte limit ended the batch.
            Err(_) if has_received => break,
            Err(error) => return Err(anyhow::Error::from_boxed(error)),
        }
        has_received = true;
    }
    *slot = Some(consumer);
    Ok(())
}
