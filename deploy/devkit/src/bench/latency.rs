//! Latency at a fixed rate, timed from when each webhook was due to be sent, so that a stall counts in full.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use anyhow::Context;
use async_nats::jetstream::consumer::pull::OrderedConfig;
use bytes::Bytes;
use futures_util::StreamExt;

use super::load::{self, Pace};
use super::report::{self, Figures};
use super::{all_acked, migrated_stack};
use crate::stack::Role;
use crate::stack::nats::NatsKind;

const RATE: u32 = 3300;
const SECONDS: usize = 10;

pub async fn measure(usual: &[Bytes], figures: &mut Figures) -> anyhow::Result<()> {
    let webhooks = &usual[..usual.len().min(RATE as usize * SECONDS)];
    for (name, p99) in report::STEADY_SYNCED.into_iter().zip(to_answer_and_to_commit(webhooks).await?) {
        figures.add(name, p99);
    }
    Ok(())
}

pub fn p99_ms(mut times: Vec<Duration>) -> f64 {
    times.sort();
    times[times.len() * 99 / 100].as_secs_f64() * 1000.0
}

/// A commit is timed by the processor's ack, which follows it.
async fn to_answer_and_to_commit(webhooks: &[Bytes]) -> anyhow::Result<[f64; 2]> {
    let stack = migrated_stack(NatsKind::SyncAlways).await?;
    let (gateway, _processor) = (stack.service(Role::Gateway).await?, stack.service(Role::Processor).await?);
    let client = stack.nats.jetstream().await?.client();
    let acks = client.subscribe("$JS.ACK.WHATSAPP.processor.>").await?.filter_map(async |ack| {
        let sequence: u64 = ack.subject.split('.').nth(5)?.parse().ok()?;
        (ack.payload == "+ACK").then(|| (sequence, Instant::now()))
    });
    client.flush().await?;
    let acked = tokio::spawn(acks.take(webhooks.len()).collect::<HashMap<_, _>>());
    let sent = load::send(gateway.port, webhooks, Pace::PerSecond(RATE)).await?;
    all_acked(&stack).await?;
    let acked = acked.await?;

    let planned = |index| load::planned(sent.started, index, RATE);
    let places: HashMap<_, _> = webhooks.iter().zip(0..).collect();
    let reader = stack.stream().await?.create_consumer(OrderedConfig::default()).await?;
    let (mut stored, mut to_commit) = (reader.messages().await?.take(webhooks.len()), Vec::new());
    while let Some(message) = stored.next().await.transpose()? {
        let sequence = message.info().map_err(anyhow::Error::from_boxed)?.stream_sequence;
        to_commit
            .push(*acked.get(&sequence).context("a webhook has no ack")? - planned(places[&message.payload]));
    }
    let to_answer = sent.answered.iter().enumerate().map(|(index, at)| *at - planned(index)).collect();
    Ok([to_answer, to_commit].map(p99_ms))
}
