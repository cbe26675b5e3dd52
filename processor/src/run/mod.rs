//! The three long-running roles. Each builds its jobs, gives every job just what it needs, and ends when any
//! of them does.

pub mod processor;
pub mod serve;
pub mod watch;

use bustia_shared::health::Health;
use prometheus_client::registry::Registry;

use crate::config::Settings;
use crate::monitor::snapshot::Sources;
use crate::monitor::watch::{WatchSettings, Watcher};

/// What every role has: both servers, and a watcher that judges the alarms.
struct Base {
    sources: Sources,
    health: Health,
    watcher: Watcher,
    registry: Registry,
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
