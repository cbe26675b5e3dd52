//! Reads a range of the stream in order, on a temporary consumer that leaves live traffic alone.

use std::ops::Range;
use std::time::Duration;

use async_nats::jetstream::consumer::{AckPolicy, DeliverPolicy, PullConsumer, pull};
use async_nats::jetstream::stream::Stream;
use bustia_whatsapp::Webhook;
use chrono::{DateTime, Utc};
use futures_util::StreamExt;
use tokio::sync::mpsc;

use super::{PULL_BYTES, PULL_WEBHOOKS};
use async_nats::jetstream::Message;

/// NATS removes the consumer this long after its reader is killed.
const ABANDONED_AFTER: Duration = Duration::from_secs(60);
const PULL_DEADLINE: Duration = Duration::from_secs(5);
const ATTEMPTS: usize = 5;

/// [`parse`](super::parse) or [`unparsed`](super::unparsed).
type Decode = fn(&Message) -> anyhow::Result<Webhook>;

/// Fetches and decodes the next batch while the caller works on this one. It ends after an error.
pub fn read(
    stream: &Stream,
    range: Range<i64>,
    decode: Decode,
) -> mpsc::Receiver<anyhow::Result<Vec<Webhook>>> {
    let (sender, batches) = mpsc::channel(1);
    let mut reader = Reader { stream: stream.clone(), decode, remaining: range, consumer: None, received: 0 };
    tokio::spawn(async move {
        while let Ok(slot) = sender.reserve().await {
            let batch = reader.next_batch().await;
            let is_last = batch.is_err() || reader.remaining.is_empty();
            if is_last {
                reader.close().await;
            }
            slot.send(batch);
            if is_last {
                break;
            }
        }
        reader.close().await;
    });
    batches
}

/// The sequence of the first webhook received at or after `time`.
pub async fn sequence_at(stream: &Stream, time: DateTime<Utc>) -> anyhow::Result<Option<i64>> {
    let consumer = temporary_consumer(stream, DeliverPolicy::ByStartTime { start_time: time }).await?;
    let first = consumer
        .fetch()
        .max_messages(1)
        .messages()
        .await?
        .next()
        .await
        .transpose()
        .map_err(anyhow::Error::from_boxed)?;
    stream.delete_consumer(&consumer.cached_info().name).await?;
    Ok(first.as_ref().map(super::unparsed).transpose()?.and_then(|webhook| webhook.stream_seq))
}

struct Reader {
    stream: Stream,
    decode: Decode,
    remaining: Range<i64>,
    consumer: Option<PullConsumer>,
    /// Messages taken from `consumer`. Nothing is acked, so a gap in this count is the only sign of a loss.
    received: u64,
}

impl Reader {
    async fn next_batch(&mut self) -> anyhow::Result<Vec<Webhook>> {
        let (mut batch, mut attempt) = (Vec::new(), 0);
        while batch.is_empty() && !self.remaining.is_empty() {
            if let Err(error) = self.pull(&mut batch).await {
                attempt += 1;
                anyhow::ensure!(attempt < ATTEMPTS, "cannot read the stream: {error}");
                self.close().await;
                tokio::time::sleep(Duration::from_millis(200) * attempt as u32).await;
            }
        }
        Ok(batch)
    }

    async fn pull(&mut self, batch: &mut Vec<Webhook>) -> anyhow::Result<()> {
        let consumer = match &self.consumer {
            Some(consumer) => consumer,
            None => {
                let start = DeliverPolicy::ByStartSequence {
                    start_sequence: self.remaining.start.max(1).unsigned_abs(),
                };
                self.received = 0;
                self.consumer.insert(temporary_consumer(&self.stream, start).await?)
            }
        };
        let wanted = usize::try_from(self.remaining.end - self.remaining.start)?.min(PULL_WEBHOOKS);
        let mut messages = consumer.fetch().max_messages(wanted).max_bytes(PULL_BYTES).messages().await?;
        // An error here is the server saying that the byte limit ended the batch.
        while let Some(Ok(message)) = tokio::time::timeout(PULL_DEADLINE, messages.next()).await? {
            self.received += 1;
            let count = message.info().map_err(anyhow::Error::from_boxed)?.consumer_sequence;
            anyhow::ensure!(count == self.received, "a webhook was lost on its way from NATS");
            let webhook = (self.decode)(&message)?;
            let sequence = webhook.stream_seq.unwrap_or_default();
            if self.remaining.contains(&sequence) {
                batch.push(webhook);
            }
            self.remaining.start = self.remaining.start.max(sequence + 1);
        }
        if batch.is_empty() && !self.remaining.is_empty() {
            // The rest of the range may have been deleted. Ask, since silence can also be a fault.
            let next = super::first_from(&self.stream, self.remaining.start.unsigned_abs()).await?;
            anyhow::ensure!(
                next.is_none_or(|next| next.sequence >= self.remaining.end.unsigned_abs()),
                "NATS sent nothing"
            );
            self.remaining.start = self.remaining.end;
        }
        Ok(())
    }

    async fn close(&mut self) {
        if let Some(consumer) = self.consumer.take() {
            self.stream.delete_consumer(&consumer.cached_info().name).await.ok();
        }
    }
}

async fn temporary_consumer(stream: &Stream, deliver_policy: DeliverPolicy) -> anyhow::Result<PullConsumer> {
    let config = pull::Config {
        deliver_policy,
        ack_policy: AckPolicy::None,
        inactive_threshold: ABANDONED_AFTER,
        memory_storage: true,
        num_replicas: 1,
        ..pull::Config::default()
    };
    Ok(stream.create_consumer(config).await?)
}
