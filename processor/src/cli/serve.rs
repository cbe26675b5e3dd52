//! `serve`

use std::sync::Arc;

use bustia_shared::{ops, secret_setting, shutdown};

use crate::monitor::watch::{WatchSettings, Watcher};
use crate::services::Services;
use crate::web::{self, auth::Token};

secret_setting!(ApiToken, "api-token", "BUSTIA_API_TOKEN", "The bearer token for the API and the console");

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
pub async fn run(options: &Options, services: Arc<Services>) -> anyhow::Result<()> {
    let shutdown = shutdown::on_signal()?;
    let token = Token::new(&options.token.required()?)?;
    services.settings.nats.servers()?;
    let watcher = Watcher::new(&services, &options.watch)?;
    if let Err(error) = services.open_database(false).await {
        if error.is::<bustia_shared::settings::BadSetting>() {
            return Err(error);
        }
        tracing::warn!("starting without the database: {error:#}");
    }
    let listener = ops::bind("BUSTIA_LISTEN", &options.listen)?;
    let mut registry = services.metrics.registry();
    watcher.register(&mut registry);
    services.settings.ops.serve(&services.health, registry)?;
    tracing::info!("console on http://{}/", listener.local_addr()?);

    let state =
        web::State { services: services.clone(), token, thresholds: options.watch.thresholds.clone() };
    tokio::select! {
        drained = web::serve(state, listener, shutdown) => drained,
        never = watcher.run(|snapshot| snapshot.report_to(&services.health)) => never,
    }
}
