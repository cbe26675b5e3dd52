//! Connecting to NATS.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Context;
use async_nats::{Client, ConnectError, ConnectErrorKind, ConnectOptions, Event, ServerAddr};
use percent_encoding::percent_decode_str;
use secrecy::ExposeSecret;

use crate::namespace::Namespace;
use crate::throttle::Throttle;
use crate::{bad_setting, secret_setting};

const RECONNECT_DELAY: Duration = Duration::from_millis(250);

secret_setting!(
    NatsUrl,
    "nats-url",
    "NATS_URL",
    "NATS servers, comma-separated: nats:// or tls://[user:password@]host:port"
);

#[derive(clap::Args, Clone, Debug)]
#[command(next_help_heading = "Settings")]
pub struct NatsSettings {
    #[command(flatten)]
    url: NatsUrl,
    /// A NATS credentials file (JWT and seed)
    #[arg(long, env = "NATS_CREDS_FILE", value_name = "FILE", global = true)]
    nats_creds_file: Option<PathBuf>,
    /// Trust this CA for NATS, and require TLS
    #[arg(long, env = "NATS_CA_FILE", value_name = "FILE", global = true)]
    nats_ca_file: Option<PathBuf>,
    /// Names the stream and its subjects, so that businesses can share a NATS
    #[arg(long, env = "BUSTIA_NAMESPACE", default_value = "whatsapp", global = true)]
    pub namespace: Namespace,
}

impl NatsSettings {
    pub fn servers(&self) -> anyhow::Result<Vec<ServerAddr>> {
        let urls = self.url.required()?;
        match urls.expose_secret().split([',', '\n']).map(|url| url.trim().parse()).collect() {
            Ok(servers) => Ok(servers),
            Err(_) => bad_setting!("NATS_URL is not a list of nats:// or tls:// addresses"),
        }
    }

    /// One attempt. Once connected, the client reconnects by itself for as long as it takes.
    pub async fn connect(&self) -> anyhow::Result<Client> {
        let servers = self.servers()?;
        let connected = self.options(&servers).await?.connect(&servers).await;
        match connected.as_ref().map_err(ConnectError::kind) {
            Err(ConnectErrorKind::Authentication | ConnectErrorKind::AuthorizationViolation) => {
                bad_setting!("NATS refused the credentials in NATS_URL or NATS_CREDS_FILE")
            }
            _ => connected.context("cannot reach NATS at NATS_URL"),
        }
    }

    /// Waits for NATS, and fails only on a bad setting.
    pub async fn wait_for_connection(&self) -> anyhow::Result<Client> {
        let throttle = Throttle::default();
        loop {
            match self.connect().await {
                Err(error) if !error.is::<crate::settings::BadSetting>() => {
                    if throttle.allows() {
                        tracing::warn!("waiting for NATS: {error:#}");
                    }
                    tokio::time::sleep(RECONNECT_DELAY).await;
                }
                outcome => return outcome,
            }
        }
    }

    async fn options(&self, servers: &[ServerAddr]) -> anyhow::Result<ConnectOptions> {
        let mut options = ConnectOptions::new()
            .name("bustia")
            .ping_interval(Duration::from_secs(5))
            .reconnect_delay_callback(|attempt| if attempt <= 1 { Duration::ZERO } else { RECONNECT_DELAY })
            .event_callback(|event| async move {
                match event {
                    Event::Connected => tracing::info!("connected to NATS"),
                    Event::Disconnected => tracing::warn!("lost NATS; reconnecting"),
                    Event::ServerError(error) => tracing::warn!("NATS reports: {error}"),
                    _ => {}
                }
            });
        // Replies come to an inbox named after the user, so that NATS can keep one user's from another.
        let user = servers.iter().find_map(|server| server.password().and(server.username()));
        if let Some(user) =
            user.filter(|user| user.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)))
        {
            options = options.custom_inbox_prefix(format!("_INBOX.{user}"));
        }
        // async-nats does not take credentials from the address.
        let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        options = match servers.iter().find_map(|server| Some((server.username()?, server.password()))) {
            Some((user, Some(password))) => options.user_and_password(decoded(user), decoded(password)),
            Some((token, None)) => options.token(decoded(token)),
            None => options,
        };
        if let Some(file) = &self.nats_creds_file {
            options = match options.credentials_file(file).await {
                Ok(options) => options,
                Err(error) => bad_setting!("NATS_CREDS_FILE: cannot use {}: {error}", file.display()),
            };
        }
        match &self.nats_ca_file {
            Some(file) if !file.is_file() => bad_setting!("NATS_CA_FILE: {} is not a file", file.display()),
            Some(file) => Ok(options.add_root_certificates(file.clone()).require_tls(true)),
            None => Ok(options),
        }
    }
}

pub fn is_connected(client: &Client) -> bool {
    client.connection_state() == async_nats::connection::State::Connected
}
