//! Processors working through webhooks that are already in the stream.

use std::time::{Duration, Instant};

use bytes::Bytes;

use super::load::{self, Pace};
use super::report::{self, Figures};
use super::{all_acked, migrated_stack, traffic};
use crate::meta::Meta;
use crate::stack::nats::NatsKind;
use crate::stack::proxy::{Link, Proxy};
use crate::stack::{Role, Stack};

const ADDED_ROUND_TRIP: Duration = Duration::from_millis(20);

pub async fn stages(usual: &[Bytes], figures: &mut Figures) -> anyhow::Result<()> {
    let stack = migrated_stack(NatsKind::Recent).await?;
    publish(&stack, usual).await?;
    figures.add(report::DRAIN, drain(&stack, 1, usual.len()).await?);

    let started = Instant::now();
    let replayed = stack.json(&["replay"]).await?;
    anyhow::ensure!(replayed["webhooks"] == usual.len(), "the replay read {}", replayed["webhooks"]);
    figures.add(report::REPLAY, usual.len() as f64 / started.elapsed().as_secs_f64());
    Ok(())
}

pub async fn scale_out(usual: &[Bytes], figures: &mut Figures) -> anyhow::Result<()> {
    let usual = &usual[..usual.len() / 2];
    for (processors, name) in [(1, report::DISTANT_ONE), (4, report::DISTANT_FOUR)] {
        let mut stack = migrated_stack(NatsKind::Recent).await?;
        publish(&stack, usual).await?;
        let link = Proxy::to(stack.postgres.port).await?;
        link.set(Link::Up(ADDED_ROUND_TRIP));
        let url = stack.postgres.url_at(link.port);
        stack.set("DATABASE_URL", url);
        figures.add(name, drain(&stack, processors, usual.len()).await?);
    }
    Ok(())
}

pub async fn large_bodies(count: u32, figures: &mut Figures) -> anyhow::Result<()> {
    let text = "Many words. ".repeat(225);
    let long_texts = (0..count).map(|serial| traffic::thousand(serial, 50_000, &text));
    figures.add(report::LARGE_BODY_MEMORY, memory_to_drain(long_texts).await?);
    let history = (0..count.div_ceil(5)).map(traffic::history);
    figures.add(report::HISTORY_MEMORY, memory_to_drain(history).await?);
    Ok(())
}

async fn memory_to_drain(bodies: impl Iterator<Item = Bytes>) -> anyhow::Result<f64> {
    let stack = migrated_stack(NatsKind::Recent).await?;
    let gateway = stack.service(Role::Gateway).await?;
    for body in bodies {
        Meta::to([&gateway]).deliver(body).await?;
    }
    let processor = stack.service(Role::Processor).await?;
    all_acked(&stack).await?;
    processor.peak_memory()
}

/// Returns the gateway's rate.
pub async fn publish(stack: &Stack, webhooks: &[Bytes]) -> anyhow::Result<f64> {
    let gateway = stack.service(Role::Gateway).await?;
    Ok(load::send(gateway.port, webhooks, Pace::ALL_AT_ONCE).await?.rate())
}

/// Returns the rate from starting the processors to the last ack.
pub async fn drain(stack: &Stack, processors: usize, waiting: usize) -> anyhow::Result<f64> {
    let started = Instant::now();
    let _processors = stack.services(Role::Processor, processors).await?;
    all_acked(stack).await?;
    Ok(waiting as f64 / started.elapsed().as_secs_f64())
}
