//! Pulls and parses while the previous batch is being written. Each webhook goes to the inbox as it
//! arrives, so nothing lingers to fill a batch.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use async_nats::jetstream::consumer::PullConsumer;
use async_nats::jetstream::consumer::pull::BatchConfig;
use async_nats::{Message, StatusCode, Subscriber, jetstream};
use futures_util::{FutureExt, StreamExt};
use tokio_util::sync::CancellationToken;

use super::inbox::Inbox;
use crate::nats::{self, Broker, PULL_BYTES};

/// An open pull cannot be withdrawn, so this is also how long a shutdown waits for one.
const PULL_EXPIRES: Duration = Duration::from_millis(500);
/// NATS 2.9 says nothing if a pull expires just as a webhook comes, so silence for this long may be its end.
const SURELY_EXPIRED: Duration = Duration::from_millis(750);
const SILENCE_DEADLINE: Duration = Duration::from_secs(3);
/// On the status that ends a pull: how many of the messages that were asked for will not be sent.
const UNSENT_HEADER: &str = "Nats-Pending-Messages";

/// Any failure ends it, and with it the session: the stream may not be what it was.
pub async fn run(
    broker: Broker,
    consumer: PullConsumer,
    inbox: Arc<Inbox>,
    stop: CancellationToken,
) -> anyhow::Result<()> {
    let fetching = async {
        while let Some(room) = stop.run_until_cancelled(inbox.room()).await {
            pull(&broker, &consumer, room, &inbox).await?;
        }
        anyhow::Ok(())
    };
    let fetched = fetching.await;
    inbox.close();
    fetched.context("cannot fetch from NATS")
}

/// A cluster sends webhooks only once its servers agree on the delivery, so the status that ends a pull can overtake
/// them. The client's own batches stop at the status, and would miss the same webhooks at every redelivery.
async fn pull(broker: &Broker, consumer: &PullConsumer, room: usize, inbox: &Inbox) -> anyhow::Result<()> {
    let mut replies = tokio::time::timeout(SILENCE_DEADLINE, request(broker, consumer, room)).await??;
    let (mut received, mut expected) = (0, room);
    while received < expected
        && let Some(message) = next(consumer, &mut replies).await?
    {
        let Some(status) = message.status else {
            let message = jetstream::Message { message, context: broker.jetstream.clone() };
            inbox.put(nats::parse(&message)?, message.message.reply);
            received += 1;
            continue;
        };
        expected = unsent(&message).map_or(received, |unsent| room.saturating_sub(unsent));
        // After some webhooks, a refusal only says that the byte limit was reached.
        let has_ended_well = status == StatusCode::TIMEOUT || expected > 0;
        anyhow::ensure!(has_ended_well, "it answered {status} {}", message.description.unwrap_or_default());
    }
    Ok(())
}

async fn request(broker: &Broker, consumer: &PullConsumer, room: usize) -> anyhow::Result<Subscriber> {
    let subject = broker.client.new_inbox();
    let replies = broker.client.subscribe(subject.clone()).await?;
    let bounds =
        BatchConfig { batch: room, max_bytes: PULL_BYTES, expires: Some(PULL_EXPIRES), ..Default::default() };
    consumer.request_batch(bounds, subject.into()).await?;
    Ok(replies)
}

fn unsent(ending: &Message) -> Option<usize> {
    ending.headers.as_ref()?.get(UNSENT_HEADER)?.as_str().parse().ok()
}

/// None at the end of the pull. Once NATS has answered a later question, all that it sent for the pull is here.
async fn next(consumer: &PullConsumer, replies: &mut Subscriber) -> anyhow::Result<Option<Message>> {
    if let Ok(message) = tokio::time::timeout(SURELY_EXPIRED, replies.next()).await {
        return Ok(message);
    }
    tokio::time::timeout(SILENCE_DEADLINE, consumer.get_info()).await??;
    Ok(replies.next().now_or_never().flatten())
}
