//! The command line: the tree of subcommands. Each feature has its own `command`, with its options and its `run`.

mod guard;
mod help;
mod journaling;
mod migrate;
mod openapi;
mod roles;
mod router;
#[cfg(test)]
mod tests;

use std::io::Write;
use std::process::ExitCode;

use bustia_shared::shutdown;
use tokio_util::sync::CancellationToken;

use self::roles::{processor, serve, watch};
use crate::cli::output::Output;
use crate::events::command::{destinations, exhausted};
use crate::health::command::{acknowledge, status};
use crate::history::command::{archive, replay, stream, take_over};
use crate::privacy::command::{erase, export};
use crate::sends;
use crate::settings::Settings;
use crate::{access, dead_letters, import, leads, media, meta};

/// Turns WhatsApp webhooks from NATS JetStream into leads, messages and activities in PostgreSQL.
///
/// With no command it runs a processor. Commands exit with 0 when all is well, 1 when it is not, and
/// 2 on a bad flag or setting.
#[derive(clap::Parser)]
#[command(name = "bustia-processor", version)]
pub struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    /// Print a command's result as JSON
    #[arg(long, global = true)]
    json: bool,
    #[command(flatten)]
    process: processor::Options,
    #[command(flatten)]
    settings: Settings,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Show every stage and alarm, and check the set-up
    Status(status::Options),
    /// Acknowledge an alarm that does not clear by itself
    #[command(subcommand)]
    Alarms(acknowledge::Command),
    /// Check the set-up at Meta, or make its subscriptions
    #[command(subcommand)]
    Meta(meta::command::Command),
    /// Run history, or part of it, through ingest again
    Replay(replay::Options),
    /// Bring this database up to the log, and make it the one that the log serves
    TakeOver(take_over::Options),
    /// See, retry or discard items that could not be stored
    #[command(subcommand)]
    DeadLetters(dead_letters::command::Command),
    /// Show or change the stream's limits and replicas
    Stream(stream::Options),
    /// Check the archive, or stop waiting for it
    #[command(subcommand)]
    Archive(archive::Command),
    /// Apply pending migrations
    Migrate(migrate::Options),
    /// Load existing leads from a CSV file
    Import(import::command::Options),
    /// Merge two leads that are one person
    Merge(leads::command::MergeOptions),
    /// Undo a merge, or make one phone or user id a lead of its own
    Split(leads::command::SplitOptions),
    /// Run the API and the console
    Serve(serve::Options),
    /// Run only the alarms, to be told when no processor is left to raise them
    Watch(watch::Options),
    /// Give out tokens for the API and the console, each with its own scopes
    #[command(subcommand)]
    Tokens(access::command::Command),
    /// Choose where outgoing events go
    #[command(subcommand)]
    Destinations(destinations::Command),
    /// See, retry or discard events that ran out of attempts
    #[command(subcommand)]
    Events(exhausted::Command),
    /// List sends, or cancel those that are queued
    #[command(subcommand)]
    Sends(sends::command::Command),
    /// See or retry files that are not copied
    #[command(subcommand)]
    Media(media::command::Command),
    /// Write all that is held on one person, as JSON
    Export(export::Options),
    /// Remove one person, or the content of one message, for good
    Erase(erase::Options),
    /// Exit with 0 if the service at BUSTIA_OPS_LISTEN is ready
    Healthcheck,
}

impl Command {
    fn may_decide(&self) -> bool {
        use Command::*;
        matches!(
            self,
            Alarms(_)
                | DeadLetters(_)
                | Import(_)
                | Merge(_)
                | Split(_)
                | Tokens(_)
                | Destinations(_)
                | Events(_)
                | Sends(_)
                | Media(_)
        )
    }
}

impl Cli {
    pub fn command_line() -> clap::Command {
        help::shortened(<Self as clap::CommandFactory>::command())
    }

    pub async fn run(self) -> anyhow::Result<ExitCode> {
        self.settings.log.install();
        // Boxed, since one future that holds every command is too deep for the compiler to lay out in another.
        let is_well =
            Box::pin(self.execute(|| Box::new(std::io::stdout()), || Ok(shutdown::on_signal()?))).await?;
        Ok(if is_well { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }

    /// Only the long-running roles ask for `shutdown`, so Ctrl-C ends any other command at once.
    pub(crate) async fn execute(
        &self,
        stdout: fn() -> Box<dyn Write>,
        shutdown: impl FnOnce() -> anyhow::Result<CancellationToken>,
    ) -> anyhow::Result<bool> {
        crate::http::install_tls_provider();
        let output = Output { is_json: self.json, stdout };
        let ran = self.run_command(output, shutdown).await;
        if !self.command.as_ref().is_some_and(Command::may_decide) {
            return ran;
        }
        match ran {
            Ok(is_well) => journaling::after_command(&self.settings.journal()?).await.map(|()| is_well),
            // What it decided before it failed is left for a processor to ship.
            failed => failed,
        }
    }

    async fn run_command(
        &self,
        output: Output,
        shutdown: impl FnOnce() -> anyhow::Result<CancellationToken>,
    ) -> anyhow::Result<bool> {
        let settings = &self.settings;
        match &self.command {
            None => processor::run(&self.process, settings, shutdown()?).await.map(|()| true),
            Some(Command::Serve(options)) => serve::run(options, settings, shutdown()?).await.map(|()| true),
            Some(Command::Watch(options)) => watch::run(options, settings, shutdown()?).await.map(|()| true),
            Some(Command::Healthcheck) => self.settings.ops.probe().map(|()| true),
            Some(Command::Status(options)) => status::run(options, settings, output).await,
            Some(Command::Alarms(command)) => acknowledge::run(command, settings, output).await,
            Some(Command::Meta(command)) => meta::command::run(command, settings, output).await,
            Some(Command::Replay(options)) => replay::run(options, settings, output).await,
            Some(Command::TakeOver(options)) => take_over::run(options, settings, output).await,
            Some(Command::DeadLetters(command)) => {
                dead_letters::command::run(command, settings, output).await
            }
            Some(Command::Stream(options)) => stream::run(options, settings, output).await,
            Some(Command::Archive(command)) => archive::run(command, settings, output).await,
            Some(Command::Migrate(options)) => migrate::run(options, settings, output).await,
            Some(Command::Import(options)) => import::command::run(options, settings, output).await,
            Some(Command::Merge(options)) => leads::command::merge(options, settings, output).await,
            Some(Command::Split(options)) => leads::command::split(options, settings, output).await,
            Some(Command::Destinations(command)) => destinations::run(command, settings, output).await,
            Some(Command::Tokens(command)) => access::command::run(command, settings, output).await,
            Some(Command::Events(command)) => exhausted::run(command, settings, output).await,
            Some(Command::Sends(command)) => sends::command::run(command, settings, output).await,
            Some(Command::Media(command)) => media::command::run(command, settings, output).await,
            Some(Command::Export(options)) => export::run(options, settings, output).await,
            Some(Command::Erase(options)) => erase::run(options, settings, output).await,
        }
    }
}
