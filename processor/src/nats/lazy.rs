//! NATS, connected on first use, so that a service can start before it.

use std::sync::Arc;

use bustia_shared::namespace::Namespace;
use bustia_shared::nats::{NatsSettings, is_connected};
use tokio::sync::OnceCell;

use super::Broker;

#[derive(Clone)]
pub struct Nats {
    settings: NatsSettings,
    broker: Arc<OnceCell<Broker>>,
}

impl Nats {
    /// Checks the settings.
    pub fn new(settings: &NatsSettings) -> anyhow::Result<Self> {
        settings.servers()?;
        Ok(Self::unchecked(settings))
    }

    /// For a command that can do without NATS. A missing setting then shows as a failure to connect.
    pub fn unchecked(settings: &NatsSettings) -> Self {
        Self { settings: settings.clone(), broker: Arc::default() }
    }

    pub fn namespace(&self) -> &Namespace {
        &self.settings.namespace
    }

    pub async fn broker(&self) -> anyhow::Result<&Broker> {
        let broker = self.broker.get_or_try_init(|| Broker::connect(&self.settings)).await?;
        anyhow::ensure!(is_connected(&broker.client), "the connection to NATS is down");
        Ok(broker)
    }
}
