//! Pulls and parses while the previous batch is being written. Each webhook goes to the inbox as it
//! arrives, so nothing lingers to fill a batch.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use async_nats::jetstream::consumer::PullConsumer;
use futures_util::{FutureExt, Stream, StreamExt};
use tokio_util::sync::CancellationToken;

use super::inbox::Inbox;
use crate::broker::{self, PULL_BYTES};

/// An open pull cannot be withdrawn, so this is also how long a shutdown waits for one.
const PULL_EXPIRES: Duration = Duration::from_millis(500);
/// NATS 2.9 says nothing if a pull expires just as a webhook comes, so silence for this long may be its end.
const SURELY_EXPIRED: Duration = Duration::from_millis(750);
const SILENCE_DEADLINE: Duration = Duration::from_secs(3);

/// Any failure ends it, and with it the session: the stream may not be what it was.
pub async fn run(consumer: PullConsumer, inbox: Arc<Inbox>, stop: CancellationToken) -> anyhow::Result<()> {
    let fetching = async {
        while let Some(room) = stop.run_until_cancelled(inbox.room()).await {
            pull(&consumer, room, &inbox).await?;
        }
        anyhow::Ok(())
    };
    let fetched = fetching.await;
    inbox.close();
    fetched.context("cannot fetch from NATS")
}

async fn pull(consumer: &PullConsumer, room: usize, inbox: &Inbox) -> anyhow::Result<()> {
    let request = consumer.batch().max_messages(room).max_bytes(PULL_BYTES).expires(PULL_EXPIRES).messages();
    let (mut messages, mut has_received) = (tokio::time::timeout(SILENCE_DEADLINE, request).await??, false);
    while let Some(message) = next(consumer, &mut messages).await? {
        match message {
            Ok(message) => inbox.put(broker::parse(&message)?, message.message.reply),
            // The server's way of saying that the byte limit ended the batch.
            Err(_) if has_received => break,
            Err(error) => return Err(anyhow::Error::from_boxed(error)),
        }
        has_received = true;
    }
    Ok(())
}

/// None at the end of the pull. Once NATS has answered a later question, all that it sent for the pull is here.
async fn next<T>(
    consumer: &PullConsumer,
    messages: &mut (impl Stream<Item = T> + Unpin),
) -> anyhow::Result<Option<T>> {
    if let Ok(message) = tokio::time::timeout(SURELY_EXPIRED, messages.next()).await {
        return Ok(message);
    }
    tokio::time::timeout(SILENCE_DEADLINE, consumer.get_info()).await??;
    Ok(messages.next().now_or_never().flatten())
}
