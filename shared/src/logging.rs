//! Logs go to standard error. They hold no bodies, names, phones, wamids or secrets: the stream
//! sequence identifies a webhook.

use std::io::IsTerminal;

use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

#[derive(clap::Args, Clone, Debug)]
#[command(next_help_heading = "Settings")]
pub struct LogSettings {
    /// How log lines are written
    #[arg(long, env = "BUSTIA_LOG_FORMAT", default_value = "text", global = true)]
    log_format: Format,
    /// error, warn, info or debug
    #[arg(long, env = "BUSTIA_LOG_LEVEL", default_value = "info", global = true)]
    log_level: LevelFilter,
}

#[derive(clap::ValueEnum, Clone, Copy, Debug)]
enum Format {
    Text,
    Json,
}

impl LogSettings {
    pub fn install(&self) {
        // Libraries stay at `warn` whatever the level, because their debug lines print payloads.
        let filter = Targets::new()
            .with_default(LevelFilter::WARN.min(self.log_level))
            // It reports every failed attempt to reconnect, and we report the outage once.
            .with_target("async_nats", LevelFilter::OFF)
            .with_target("bustia", self.log_level);
        let lines = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false);
        let lines = match self.log_format {
            Format::Text => lines.with_ansi(std::io::stderr().is_terminal()).boxed(),
            Format::Json => lines.json().flatten_event(true).boxed(),
        };
        tracing_subscriber::registry().with(lines).with(filter).init();
    }
}
