//! `serve`: the API and the console.

use bustia_shared::ops;
use tokio_util::sync::CancellationToken;

use super::Base;
use crate::access::Access;
use crate::access::main_token::{ApiToken, MainToken};
use crate::app::router::{self, Site};
use crate::console;
use crate::health::watch::WatchSettings;
use crate::jobs::Runner;
use crate::jobs::activity::Activity;
use crate::settings::Settings;
use crate::web::State;

#[derive(clap::Args, Debug)]
pub struct Options {
    /// Address for the API and the console
    #[arg(long, env = "BUSTIA_LISTEN", default_value = "127.0.0.1:8081", value_name = "ADDRESS")]
    listen: String,
    #[command(flatten)]
    token: ApiToken,
    #[command(flatten)]
    watch: WatchSettings,
}

/// Starts with NATS or PostgreSQL down, since the console must then say so.
pub async fn run(options: &Options, settings: &Settings, shutdown: CancellationToken) -> anyhow::Result<()> {
    let Base { journal, sources, health, watcher, registry } = Base::new(settings, &options.watch)?;
    let (seen, instances) = tokio::sync::watch::channel(Vec::new());
    let site = Site {
        state: State::new(settings, journal.clone())?,
        access: Access::new(MainToken::new(&options.token)?, journal),
        console: console::Context { thresholds: options.watch.thresholds.clone(), instances },
    };
    let preparing = async {
        sources.database.check_server().await?;
        settings.setup().prepare(&sources.database).await
    };
    match preparing.await {
        Err(error) if error.is::<bustia_shared::settings::BadSetting>() => return Err(error),
        Err(error) => tracing::warn!("starting without the database: {error:#}"),
        Ok(()) => {}
    }
    let listener = ops::bind("BUSTIA_LISTEN", &options.listen)?;
    settings.ops.serve(&health, registry)?;
    tracing::info!("console on http://{}/", listener.local_addr()?);
    let mut runner = Runner::new(health.clone(), Activity::default());
    runner.add(watcher.showing(move |snapshot| {
        snapshot.report_to(&health);
        seen.send_replace(snapshot.instances());
    }));
    runner.run_until(router::serve(site, listener, shutdown)).await
}
