//! The processor turns raw webhooks into rows, and carries the operator's commands.
//!
//! The core path is `consumer` (fetch, ack), then the crate `bustia-whatsapp` (parse), then `ingest` (one
//! transaction), by the rules in the crate `bustia-rules`. `docs/architecture.md` has a map of the rest.

// An optimised build lays out the nested futures of a command, which go deeper than the default allows.
#![recursion_limit = "256"]

mod access;
mod alarms;
mod app;
mod archive;
mod cli;
mod console;
mod consumer;
mod dead_letters;
mod elapsed;
mod events;
mod files;
mod graph;
mod handover;
mod health;
mod history;
mod http;
mod import;
mod ingest;
mod jobs;
mod journal;
mod leads;
mod media;
mod messages;
mod meta;
mod metrics;
mod nats;
mod people;
mod postgres;
mod privacy;
mod queue;
mod refusal;
mod sends;
mod settings;
#[cfg(test)]
mod testing;
mod turns;
mod web;

use std::process::ExitCode;

use crate::app::Cli;

/// Runs the command that the command line names.
///
/// The runtime starts here, and not in `main`: an async function is compiled by the crate that awaits it, so the
/// binary would compile nearly all of this library a second time.
#[tokio::main]
pub async fn run() -> ExitCode {
    bustia_shared::shutdown::exit_on_panic();
    let cli = bustia_shared::settings::parse::<Cli>(Cli::command_line());
    bustia_shared::settings::exit_code(cli.run().await)
}
