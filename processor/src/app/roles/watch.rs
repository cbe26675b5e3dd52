//! `watch`: only the alarms.

use bustia_shared::shutdown;

use super::Base;
use crate::health::watch::WatchSettings;
use crate::settings::Settings;

#[derive(clap::Args, Debug)]
pub struct Options {
    #[command(flatten)]
    watch: WatchSettings,
}

pub async fn run(options: &Options, settings: &Settings) -> anyhow::Result<()> {
    let shutdown = shutdown::on_signal()?;
    let Base { sources, health, watcher, registry } = Base::new(settings, &options.watch)?;
    settings.ops.serve(&health, registry)?;
    tokio::select! {
        () = shutdown.cancelled() => Ok(()),
        failure = super::check_meta(settings, &sources, &watcher) => failure,
        never = watcher.run(|snapshot| snapshot.report_to(&health)) => never,
    }
}
