//! `watch`

use bustia_shared::shutdown;

use crate::monitor::watch::{WatchSettings, Watcher};
use crate::services::Services;

#[derive(clap::Args, Debug)]
pub struct Options {
    #[command(flatten)]
    watch: WatchSettings,
}

pub async fn run(options: &Options, services: &Services) -> anyhow::Result<()> {
    let shutdown = shutdown::on_signal()?;
    services.settings.nats.servers()?;
    let watcher = Watcher::new(services, &options.watch)?;
    let mut registry = services.metrics.registry();
    watcher.register(&mut registry);
    services.settings.ops.serve(&services.health, registry)?;
    shutdown.run_until_cancelled(watcher.run(|snapshot| snapshot.report_to(&services.health))).await;
    Ok(())
}
