//! `watch`: only the alarms.

use futures_util::FutureExt;
use tokio_util::sync::CancellationToken;

use super::Base;
use crate::health::watch::WatchSettings;
use crate::jobs::Runner;
use crate::jobs::activity::Activity;
use crate::settings::Settings;

#[derive(clap::Args, Debug)]
pub struct Options {
    #[command(flatten)]
    watch: WatchSettings,
}

pub async fn run(options: &Options, settings: &Settings, shutdown: CancellationToken) -> anyhow::Result<()> {
    let base = Base::new(settings, &options.watch)?;
    let mut runner = Runner::new(base.health.clone(), Activity::default());
    if let Some(check) = base.meta_check(settings)? {
        runner.add(check);
    }
    settings.ops.serve(&base.health, base.registry)?;
    runner.add(base.watcher.showing(move |snapshot| snapshot.report_to(&base.health)));
    runner.run_until(shutdown.cancelled().map(Ok)).await
}
