//! Webhooks a second through the whole system, and what an fsync for each costs.

use std::time::{Duration, Instant};

use async_nats::jetstream::message::PublishMessage;
use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt};

use super::load::{self, CONNECTIONS, Pace};
use super::report::{self, Figures};
use super::{all_acked, migrated_stack};
use crate::meta::{SIGNATURE_HEADER, sign};
use crate::stack::nats::NatsKind;
use crate::stack::{APP_SECRET, Role, Stack};

pub async fn committed(usual: &[Bytes], figures: &mut Figures) -> anyhow::Result<()> {
    let stack = migrated_stack(NatsKind::Recent).await?;
    let (gateway, processor) = (stack.service(Role::Gateway).await?, stack.service(Role::Processor).await?);
    let sent = load::send(gateway.port, usual, Pace::ALL_AT_ONCE).await?;
    all_acked(&stack).await?;
    figures.add(report::COMMITTED, sent.rate());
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

pub async fn with_sync_always(usual: &[Bytes], figures: &mut Figures) -> anyhow::Result<()> {
    let stack = migrated_stack(NatsKind::SyncAlways).await?;
    let gateway = stack.service(Role::Gateway).await?;
    figures.add(report::BARE_PUBLISHER, publish_bare(&stack, usual).await?);
    stack.stream().await?.purge().await?;
    figures.add(report::GATEWAY_SYNCED, load::send(gateway.port, usual, Pace::SAMPLE).await?.rate());
    drop((gateway, stack));

    let stack = migrated_stack(NatsKind::SyncAlways).await?;
    let (gateway, _processor) = (stack.service(Role::Gateway).await?, stack.service(Role::Processor).await?);
    let sent = load::send(gateway.port, usual, Pace::SAMPLE).await?;
    all_acked(&stack).await?;
    figures.add(report::COMMITTED_SYNCED, sent.rate());
    Ok(())
}

/// The same bodies and headers, as many in flight, and no HTTP.
async fn publish_bare(stack: &Stack, usual: &[Bytes]) -> anyhow::Result<f64> {
    let (jetstream, signature) = (stack.nats.jetstream().await?, sign(APP_SECRET, b""));
    let publish = async |(index, body): (usize, &Bytes)| {
        let message = PublishMessage::build()
            .message_id(format!("{index:0128}"))
            .header(SIGNATURE_HEADER, signature.as_str());
        anyhow::Ok(jetstream.send_publish("whatsapp.webhooks", message.payload(body.clone())).await?.await?)
    };
    let started = Instant::now();
    let bodies = usual.iter().enumerate().take_while(|_| started.elapsed() < Duration::from_secs(12));
    let acks: Vec<_> =
        futures_util::stream::iter(bodies).map(publish).buffer_unordered(CONNECTIONS).try_collect().await?;
    Ok(acks.len() as f64 / started.elapsed().as_secs_f64())
}
