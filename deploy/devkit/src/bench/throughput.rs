//! Webhooks a second through the whole system, and what an fsync for each costs.

use bytes::Bytes;

use super::cpu::Meter;
use super::load::{self, Pace};
use super::report::{self, Figures};
use super::{all_acked, migrated_stack};
use crate::stack::nats::NatsKind;
use crate::stack::{Role, Service, Stack};

/// Adds the rate under `name`, and the CPU under `case`. Returns the gateway and the processor.
pub async fn flood(
    stack: &Stack,
    webhooks: &[Bytes],
    name: &str,
    case: &str,
    figures: &mut Figures,
) -> anyhow::Result<(Service, Service)> {
    let (gateway, processor) = (stack.service(Role::Gateway).await?, stack.service(Role::Processor).await?);
    let meter = Meter::start(stack, &gateway, &processor)?;
    let sent = load::send(gateway.port, webhooks, Pace::ALL_AT_ONCE).await?;
    all_acked(stack).await?;
    figures.add(name, sent.rate());
    meter.stop(case, webhooks.len(), figures)?;
    Ok((gateway, processor))
}

pub async fn committed(usual: &[Bytes], figures: &mut Figures) -> anyhow::Result<()> {
    let stack = migrated_stack(NatsKind::Recent).await?;
    let (gateway, processor) = flood(&stack, usual, report::COMMITTED, "committed", figures).await?;
    figures.add(report::GATEWAY_MEMORY, gateway.peak_memory()?);
    figures.add(report::PROCESSOR_MEMORY, processor.peak_memory()?);

    let counts = "select (select count(*) from bustia.leads), (select count(*) from bustia.activities),
                         (select count(*) from bustia.messages where status = 'read')";
    let stored = stack.sql(counts).await?;
    anyhow::ensure!(
        stored == format!("{0}|{0}|{0}", usual.len() / 4),
        "leads, activities and read messages are {stored}"
    );
    Ok(())
}

/// As it is shipped.
pub async fn with_sync_always(usual: &[Bytes], figures: &mut Figures) -> anyhow::Result<()> {
    let stack = migrated_stack(NatsKind::SyncAlways).await?;
    let (gateway, _processor) = (stack.service(Role::Gateway).await?, stack.service(Role::Processor).await?);
    let sent = load::send(gateway.port, usual, Pace::WIDE_SAMPLE).await?;
    all_acked(&stack).await?;
    figures.add(report::COMMITTED_SYNCED, sent.rate());
    Ok(())
}

/// Beside [`committed`], this shows what turns cost once a destination asks for them.
pub async fn with_turns(usual: &[Bytes], figures: &mut Figures) -> anyhow::Result<()> {
    let (stack, bot) = (migrated_stack(NatsKind::Recent).await?, crate::receiver::Receiver::start()?);
    stack.json(&["destinations", "add", "bot", &bot.url, "--types", "turn.ready"]).await?;
    flood(&stack, usual, report::WITH_TURNS, "with turns", figures).await.map(drop)
}
