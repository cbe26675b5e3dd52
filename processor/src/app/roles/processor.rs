//! The default role: consume the stream, with the jobs that stand beside that.

use std::sync::Arc;

use bustia_shared::stream::StreamLimits;
use tokio_util::sync::CancellationToken;

use super::Base;
use crate::consumer::Consumer;
use crate::consumer::metrics::Metrics;
use crate::consumer::roll_call::RollCall;
use crate::consumer::trim::TrimJob;
use crate::events;
use crate::events::heard::RecordHeard;
use crate::events::job::EventSettings;
use crate::graph::Graph;
use crate::handover::lapse::Lapses;
use crate::health::snapshot::Sources;
use crate::health::watch::WatchSettings;
use crate::history::archivist::Archivist;
use crate::jobs::Runner;
use crate::jobs::activity::Activity;
use crate::jobs::upkeep::{CommitListener, SpareConnections};
use crate::journal::gate::OutboundGate;
use crate::journal::job::{RecordAddress, Shipper, Snapshots};
use crate::leads::job::Follower;
use crate::media::{self, MediaSettings};
use crate::privacy::retention::Housekeeper;
use crate::privacy::sweep::Sweeper;
use crate::queue::Queue;
use crate::sends::rates::Rates;
use crate::sends::{self, Sender};
use crate::settings::Settings;
use crate::turns::Turns;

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

pub async fn run(options: &Options, settings: &Settings, shutdown: CancellationToken) -> anyhow::Result<()> {
    let base = Base::new(settings, &options.watch)?;
    let meta_check = base.meta_check(settings)?;
    let Base { journal, sources: Sources { database, nats }, health, watcher, mut registry } = base;
    let metrics = registry.sub_registry_with_prefix("processor");
    let (setup, storage, quiet) = (settings.setup(), settings.storage()?, settings.quiet_mode()?);
    let graph = Graph::with_token(&settings.graph)?;
    let activity = Activity::default();
    let gate = Arc::new(OutboundGate::new(journal));
    let queue = Queue { database: database.clone(), gate: gate.clone(), activity: activity.clone() };
    let consumer = Consumer {
        database: database.clone(),
        nats: nats.clone(),
        archive: settings.archive()?,
        setup: setup.clone(),
        limits: options.limits.clone(),
        quiet: quiet.clone(),
        gate: gate.clone(),
        health: health.clone(),
        activity: activity.clone(),
        metrics: Metrics::new(metrics),
        shutdown: shutdown.clone(),

        trimmer: Default::default(),
        condition: Default::default(),
    };
    let outcomes = sends::counters(metrics);
    let sender = graph.clone().map(|graph| Sender {
        graph,
        mode: quiet.clone().with_events(),
        rates: options.rates.clone(),
        outcomes,
        templates: Default::default(),
        throughputs: Default::default(),
        is_held_back: false.into(),
        log: Default::default(),
    });

    let mut runner = Runner::new(health.clone(), activity.clone());
    runner.add(RollCall(&consumer));
    runner.add(TrimJob::new(&consumer));
    runner.add(CommitListener { database: &database, activity: &activity });
    runner.add(SpareConnections(&database));
    runner.add(Shipper(&gate));
    runner.add(Snapshots(&gate));
    runner.add(RecordAddress(&gate));
    runner.add(RecordHeard(&gate));
    runner.add(watcher.resting_with(activity.clone()));
    runner.add(Follower { database: &database, gate: &gate, mode: quiet.clone(), log: Default::default() });
    runner.add(Housekeeper {
        database: &database,
        setup: &setup,
        storage: storage.as_ref(),
        gate: &gate,
        is_purging: false,
    });
    runner.add(Sweeper {
        gate: &gate,
        archive: settings.archive()?,
        mode: quiet.clone(),
        has_retention: setup.retention.is_some(),
        rest: Default::default(),
    });
    runner.add(Lapses(queue.clone()));
    let turns = Turns { queue: queue.clone(), is_wanted: Arc::default() };
    events::job::register(&mut runner, &queue, &options.events, metrics, turns.is_wanted.clone(), &shutdown)?;
    runner.add(turns);
    media::register(&mut runner, &queue, &options.media, graph, storage.clone(), metrics);
    if let Some(sender) = &sender {
        runner.wait_for(queue.run(sender, &shutdown));
    }
    if let Some(check) = meta_check {
        runner.add(check);
    }
    if let Some(archive) = consumer.archive.clone() {
        runner.add(Archivist {
            archive,
            database: &database,
            nats: &nats,
            gate: &gate,
            mode: quiet,
            hurry: consumer.trimmer.waits_for_archive.clone(),
            inspector: Default::default(),
            copied: Default::default(),
        });
    }

    health.set_hindrance(Some("it is starting".into()));
    settings.ops.serve(&health, registry)?;
    runner.run_until(consumer.run()).await
}
