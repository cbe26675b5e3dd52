//! The three long-running roles. Each builds its jobs, gives every job just what it needs, and hands them to
//! the runner.

pub mod processor;
pub mod serve;
pub mod watch;

use bustia_shared::health::Health;
use prometheus_client::registry::Registry;

use crate::graph::Graph;
use crate::health::snapshot::Sources;
use crate::health::watch::{WatchSettings, Watcher};
use crate::jobs::Job;
use crate::journal::Journal;
use crate::meta::job::RepeatedCheck;
use crate::settings::Settings;

/// What every role has: both servers, and a watcher that judges the alarms.
struct Base {
    journal: Journal,
    sources: Sources,
    health: Health,
    watcher: Watcher,
    registry: Registry,
}

impl Base {
    fn new(settings: &Settings, watch: &WatchSettings) -> anyhow::Result<Self> {
        settings.nats.servers()?;
        let journal = settings.journal()?;
        let sources = Sources { database: journal.database.clone(), nats: journal.nats.clone() };
        let (health, mut registry) =
            (Health::depending_on(&["NATS", "PostgreSQL"]), Registry::with_prefix("bustia"));
        let watcher = Watcher::new(watch, sources.clone())?;
        watcher.register(&mut registry);
        Ok(Self { journal, sources, health, watcher, registry })
    }

    /// The repeated check of the set-up at Meta, if an app is named.
    fn meta_check(&self, settings: &Settings) -> anyhow::Result<Option<impl Job + use<>>> {
        if settings.graph.app_id.is_none() {
            return Ok(None);
        }
        settings.graph.app_secret.required()?;
        let Sources { database, nats } = self.sources.clone();
        Ok(Some(RepeatedCheck {
            graph: Graph::new(&settings.graph)?,
            database,
            nats,
            on_checked: self.watcher.stirrer(),
        }))
    }
}
