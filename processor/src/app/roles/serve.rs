//! `serve`: the API and the console.

use bustia_shared::{ops, shutdown};

use super::Base;
use crate::access::main_token::{ApiToken, MainToken};
use crate::health::watch::WatchSettings;
use crate::settings::Settings;
use crate::web;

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
pub async fn run(options: &Options, settings: &Settings) -> anyhow::Result<()> {
    let shutdown = shutdown::on_signal()?;
    let Base { sources, health, watcher, registry } = Base::new(settings, &options.watch)?;
    let (seen, instances) = tokio::sync::watch::channel(Vec::new());
    let state = web::State {
        instances,
        database: sources.database,
        nats: sources.nats,
        storage: settings.storage()?,
        archive: settings.archive()?,
        graph: crate::graph::Graph::with_token(&settings.graph)?,
        quiet: settings.quiet_mode()?,
        token: MainToken::new(&options.token)?,
        login_turn: Default::default(),
        ended_sessions: Default::default(),
        thresholds: options.watch.thresholds.clone(),
    };
    let preparing = async {
        state.database.check_server().await?;
        settings.setup().prepare(&state.database).await
    };
    match preparing.await {
        Err(error) if error.is::<bustia_shared::settings::BadSetting>() => return Err(error),
        Err(error) => tracing::warn!("starting without the database: {error:#}"),
        Ok(()) => {}
    }
    let listener = ops::bind("BUSTIA_LISTEN", &options.listen)?;
    settings.ops.serve(&health, registry)?;
    tracing::info!("console on http://{}/", listener.local_addr()?);
    tokio::select! {
        drained = web::serve(state, listener, shutdown) => drained,
        never = watcher.run(|snapshot| {
            snapshot.report_to(&health);
            seen.send_replace(snapshot.instances());
        }) => never,
    }
}
