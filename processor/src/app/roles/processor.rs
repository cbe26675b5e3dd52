//! The default job: consume the stream, with the workers that stand beside it.

use std::sync::Arc;
use std::time::Duration;

use bustia_shared::roll_call::{self, Answer};
use bustia_shared::shutdown;
use bustia_shared::stream::StreamLimits;

use super::Base;
use crate::consumer::Consumer;
use crate::consumer::metrics::Metrics;
use crate::events::{self, EventSettings};
use crate::graph::Graph;
use crate::health::watch::WatchSettings;
use crate::history::archivist::Archivist;
use crate::jobs::activity::Activity;
use crate::leads::job::Follower;
use crate::media::{Copier, MediaSettings};
use crate::metrics::Counters;
use crate::ownership::gate::Clearance;
use crate::privacy::retention::Housekeeper;
use crate::queue::Queue;
use crate::sends::Sender;
use crate::sends::rates::Rates;
use crate::settings::Settings;

#[derive(clap::Args, Debug)]
#[group(id = "process")]
pub struct Options {
    #[command(flatten)]
    limits: StreamLimits,
    #[command(flatten)]
    watch: WatchSettings,
    #[command(flatten)]
    events: EventSettings,
    #[command(flatten)]
    media: MediaSettings,
    #[command(flatten)]
    rates: Rates,
}

pub async fn run(options: &Options, settings: &Settings) -> anyhow::Result<()> {
    let shutdown = shutdown::on_signal()?;
    let Base { sources, health, watcher, mut registry } = Base::new(settings, &options.watch)?;
    let (database, setup, storage) = (&sources.database, settings.setup(), settings.storage()?);
    let clearance = Arc::new(Clearance::new(sources.nats.clone()));
    let activity = Activity::default();
    let (queue, watcher) = (
        Queue::new(database.clone(), clearance.clone(), activity.clone()),
        watcher.resting_with(activity.clone()),
    );

    let own = registry.sub_registry_with_prefix("processor");
    let deliveries = Counters::new(
        own,
        "events",
        "Attempts to deliver an event, by outcome",
        "outcome",
        &["delivered", "failed", "exhausted"],
    );
    let copies = Counters::new(
        own,
        "media",
        "Attempts to copy a file, by outcome",
        "outcome",
        &["stored", "postponed", "failed"],
    );
    let graph = Graph::with_token(&settings.graph)?;
    let copier = graph.clone().and_then(|graph| Copier::new(&options.media, graph, storage.clone(), copies));
    let states = ["accepted", "queued", "unknown", "failed"];
    let (outcomes, mode) = (
        Counters::new(own, "sends", "Attempts to send, by the state that they left", "state", &states),
        settings.quiet_mode()?,
    );
    let sender = graph.map(|graph| Sender {
        graph,
        database: database.clone(),
        nats: sources.nats.clone(),
        health: health.clone(),
        mode: mode.with_events(),
        rates: options.rates.clone(),
        outcomes,
        templates: Default::default(),
        is_held_back: true.into(),
        log: Default::default(),
    });
    let housekeeper = Housekeeper {
        database,
        setup: &setup,
        storage: storage.as_ref(),
        clearance: &clearance,
        health: &health,
        activity: &activity,
    };
    let follower = Follower { queue: &queue, mode: settings.quiet_mode()? };
    let consumer = Consumer {
        database: database.clone(),
        nats: sources.nats.clone(),
        archive: settings.archive()?,
        setup: setup.clone(),
        limits: options.limits.clone(),
        quiet: settings.quiet_mode()?,
        clearance: clearance.clone(),
        health: health.clone(),
        activity: activity.clone(),
        metrics: Metrics::new(own),
        shutdown: shutdown.clone(),
        claim: Default::default(),
        trimmer: Default::default(),
        condition: Default::default(),
    };
    health.set_hindrance(Some("it is starting".into()));
    settings.ops.serve(&health, registry)?;

    let copying = async {
        if let Some(copier) = &copier {
            copier.run(&queue).await;
        }
        std::future::pending().await
    };
    let archiving = async {
        let Some(archive) = consumer.archive.clone() else { return std::future::pending().await };
        let (mode, hurry) = (consumer.quiet.clone(), &consumer.trimmer.waits_for_archive);
        Archivist { archive, database, nats: &sources.nats, clearance: &clearance, mode, hurry }.run().await
    };
    let sending = async {
        if let Some(sender) = &sender {
            queue.run(sender, &shutdown).await;
        }
        Ok(())
    };
    // Consuming, delivering and sending finish what is in hand; the rest can stop anywhere.
    let delivering = events::run(&queue, &health, deliveries, &options.events, &shutdown);
    let finishing = async { tokio::try_join!(consumer.run(), delivering, sending) };
    tokio::select! {
        finished = finishing => finished.map(drop),
        failure = super::check_meta(settings, &sources, &watcher) => failure,
        never = copying => never,
        never = archiving => never,
        never = queue.listen() => never,
        never = database.close_spare_connections() => never,
        never = housekeeper.run() => never,
        never = follower.run() => never,
        never = consumer.trimmer.run(&consumer) => never,
        never = watcher.run(|_| {}) => never,
        never = attend_roll_calls(&consumer) => never,
    }
}

async fn attend_roll_calls(consumer: &Consumer) -> ! {
    let report = || Answer::Processor(consumer.condition.report());
    loop {
        if let Ok(broker) = consumer.nats.broker().await {
            roll_call::attend(broker.client.clone(), broker.namespace.clone(), report).await.ok();
        }
        tokio::time::sleep(Duration::from_millis(500)).await;
    }
}
