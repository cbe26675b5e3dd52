//! Looking into the stream.

use anyhow::Context;
use async_nats::jetstream;
use async_nats::jetstream::stream::{Config, Stream};

use super::Installation;
use crate::wait;

impl Installation {
    pub async fn jetstream(&self) -> anyhow::Result<jetstream::Context> {
        self.nats_address.jetstream().await
    }

    /// Where webhooks are published.
    pub fn subject(&self) -> String {
        format!("{}.webhooks", self.namespace)
    }

    pub async fn stream(&self) -> anyhow::Result<Stream> {
        Ok(self.jetstream().await?.get_stream(self.namespace.to_uppercase()).await?)
    }

    /// `change` is also given the bytes that the stream holds.
    pub async fn change_stream(&self, change: impl Fn(&mut Config, i64)) -> anyhow::Result<()> {
        let attempt = async || {
            let mut info = self.stream().await?.cached_info().clone();
            change(&mut info.config, info.state.bytes as i64);
            Ok(self.jetstream().await?.update_stream(info.config).await.map(drop)?)
        };
        wait::until("a change of the stream", attempt).await
    }

    /// Waits until some processor has taken each webhook in the stream.
    pub async fn handed_out(&self) -> anyhow::Result<()> {
        wait::holds("a pull", async || {
            Ok(self.stream().await?.consumer_info("processor").await?.num_pending == 0)
        })
        .await
    }

    /// Waits until every webhook in the stream is acked.
    pub async fn drained(&self) -> anyhow::Result<()> {
        let look = async || {
            let stream = self.stream().await?;
            let consumer = stream.consumer_info("processor").await?;
            let backlog = consumer.num_pending + consumer.num_ack_pending as u64;
            anyhow::ensure!(backlog == 0, "{backlog} webhooks are waiting");
            // The pending count trails a publish by a moment, so the last webhook is asked for by name.
            let last = stream.get_last_raw_message_by_subject(&self.subject()).await;
            let (last, delivered) =
                (last.map_or(0, |last| last.sequence), consumer.delivered.stream_sequence);
            anyhow::ensure!(last <= delivered, "the stream ends at {last}, and its consumer at {delivered}");
            Ok(())
        };
        wait::until("the backlog to drain", look).await.with_context(|| self.log_tails())
    }
}
