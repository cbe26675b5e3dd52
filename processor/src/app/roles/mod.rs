//! The three long-running roles. Each builds its jobs, gives every job just what it needs, and ends when any
//! of them does.

pub mod processor;
pub mod serve;
pub mod watch;

use bustia_shared::health::Health;
use prometheus_client::registry::Registry;

use crate::graph::Graph;
use crate::health::snapshot::Sources;
use crate::health::watch::{WatchSettings, Watcher};
use crate::meta;
use crate::settings::Settings;

/// What every role has: both servers, and a watcher that judges the alarms.
struct Base {
    sources: Sources,
    health: Health,
    watcher: Watcher,
    registry: Registry,
}

/// Repeats the check of the set-up at Meta, if an app is named. It ends only on a bad setting.
async fn check_meta(settings: &Settings, sources: &Sources, watcher: &Watcher) -> anyhow::Result<()> {
    if settings.graph.app_id.is_none() {
        return std::future::pending().await;
    }
    settings.graph.app_secret.required()?;
    meta::job::run(&Graph::new(&settings.graph)?, sources, || watcher.stir()).await
}

impl Base {
    fn new(settings: &Settings, watch: &WatchSettings) -> anyhow::Result<Self> {
        let sources = Sources { database: settings.database()?, nats: settings.nats()? };
        let (health, mut registry) =
            (Health::depending_on(&["NATS", "PostgreSQL"]), Registry::with_prefix("bustia"));
        let watcher = Watcher::new(watch, sources.clone(), health.clone())?;
        watcher.register(&mut registry);
        Ok(Self { sources, health, watcher, registry })
    }
}
