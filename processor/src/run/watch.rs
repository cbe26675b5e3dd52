//! `watch`: only the alarms.

use bustia_shared::shutdown;

use super::Base;
use crate::config::Settings;
use crate::monitor::watch::WatchSettings;

#[derive(clap::Args, Debug)]
pub struct Options {
    #[command(flatten)]
    watch: WatchSettings,
}

pub async fn run(options: &Options, settings: &Settings) -> anyhow::Result<()> {
    let shutdown = shutdown::on_signal()?;
    let Base { health, watcher, registry, .. } = Base::new(settings, &options.watch)?;
    settings.ops.serve(&health, registry)?;
    shutdown.run_until_cancelled(watcher.run(|snapshot| snapshot.report_to(&health))).await;
    Ok(())
}
