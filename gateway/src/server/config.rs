//! The gateway's settings.

use std::time::Duration;

use bustia_shared::logging::LogSettings;
use bustia_shared::nats::NatsSettings;
use bustia_shared::ops::OpsSettings;
use bustia_shared::secret_setting;
use bustia_shared::stream::StreamLimits;

secret_setting!(
    AppSecret,
    "app-secret",
    "WHATSAPP_APP_SECRET",
    "Meta app secrets, comma-separated; in a file, one a line"
);
secret_setting!(
    VerifyToken,
    "verify-token",
    "WHATSAPP_VERIFY_TOKEN",
    "The token that Meta presents in the handshake"
);

secret_setting!(
    Routes,
    "routes",
    "BUSTIA_ROUTES",
    "ACCOUNT_ID=namespace, comma-separated; other accounts go to BUSTIA_NAMESPACE"
);

/// Checks WhatsApp Cloud API webhooks and publishes them, untouched, to NATS JetStream.
#[derive(clap::Parser, Debug)]
#[command(name = "bustia-gateway", version)]
pub struct Config {
    #[command(subcommand)]
    pub command: Option<Command>,
    /// Address for /webhook
    #[arg(long, env = "BUSTIA_LISTEN", default_value = "0.0.0.0:8080", value_name = "ADDRESS")]
    #[arg(help_heading = "Settings")]
    pub listen: String,
    /// After SIGTERM, how long /readyz fails before the port closes; none without BUSTIA_OPS_LISTEN
    #[arg(long, env = "BUSTIA_DRAIN_DELAY", default_value = "2s", value_parser = humantime::parse_duration, help_heading = "Settings")]
    pub drain_delay: Duration,
    #[command(flatten)]
    pub app_secret: AppSecret,
    #[command(flatten)]
    pub verify_token: VerifyToken,
    #[command(flatten)]
    pub routes: Routes,
    #[command(flatten)]
    pub nats: NatsSettings,
    #[command(flatten)]
    pub limits: StreamLimits,
    #[command(flatten)]
    pub ops: OpsSettings,
    #[command(flatten)]
    pub log: LogSettings,
}

impl Config {
    pub(crate) fn drain_delay(&self) -> Duration {
        if self.ops.address().is_some() { self.drain_delay } else { Duration::ZERO }
    }
}

#[derive(clap::Subcommand, Clone, Copy, Debug)]
pub enum Command {
    /// Exit with 0 if the gateway at BUSTIA_OPS_LISTEN is ready
    Healthcheck,
}
