//! The default job: consume the stream, with the workers that stand beside it.

use std::sync::Arc;
use std::time::Duration;

use bustia_shared::roll_call::{self, Answer};
use bustia_shared::shutdown;
use bustia_shared::stream::StreamLimits;

use crate::consumer::Consumer;
use crate::media::{Copier, MediaSettings};
use crate::monitor::watch::{WatchSettings, Watcher};
use crate::outbox::{self, OutboxSettings};
use crate::privacy::retention;
use crate::services::Services;

#[derive(clap::Args, Debug)]
#[group(id = "process")]
pub struct Options {
    #[command(flatten)]
    limits: StreamLimits,
    #[command(flatten)]
    watch: WatchSettings,
    #[command(flatten)]
    outbox: OutboxSettings,
    #[command(flatten)]
    media: MediaSettings,
}

pub async fn run(options: &Options, services: &Arc<Services>) -> anyhow::Result<()> {
    let shutdown = shutdown::on_signal()?;
    services.settings.nats.servers()?;
    let watcher = Watcher::new(services, &options.watch)?;
    let copier = Copier::new(services, &options.media)?;
    let consumer = Consumer::new(services, &options.limits, &shutdown);
    let mut registry = services.metrics.registry();
    watcher.register(&mut registry);
    services.settings.ops.serve(&services.health, registry)?;

    services.health.set_hindrance(Some("it is starting".into()));

    let copying = async {
        if let Some(copier) = &copier {
            copier.run().await;
        }
        std::future::pending().await
    };
    // Consuming and delivering finish what is in hand; the rest can stop anywhere.
    let finishing =
        async { tokio::try_join!(consumer.run(), outbox::run(services, &options.outbox, &shutdown)) };
    tokio::select! {
        finished = finishing => finished.map(drop),
        never = copying => never,
        never = retention::run(services) => never,
        never = consumer.trimmer.run(services) => never,
        never = watcher.run(|_| {}) => never,
        never = attend_roll_calls(services, &consumer) => never,
    }
}

async fn attend_roll_calls(services: &Services, consumer: &Consumer<'_>) -> ! {
    let report = || Answer::Processor(consumer.condition.report());
    loop {
        if let Ok(broker) = services.broker().await {
            roll_call::attend(broker.client.clone(), broker.namespace.clone(), report).await.ok();
        }
        tokio::time::sleep(Duration::from_millis(500)).await;
    }
}
