//! The processor turns raw webhooks into rows, and carries the operator's commands.
//!
//! The core path is [`consumer`] (fetch, ack) → [`whatsapp`] (parse) → [`ingest`] (one transaction)
//! → [`store`] (SQL), by the rules in [`domain`]. Everything else stands beside it.

mod archive;
mod broker;
mod cli;
mod config;
mod consumer;
mod edits;
mod events;
mod files;
mod graph;
mod history;
mod http;
mod import;
mod ingest;
mod media;
mod metrics;
mod monitor;
mod privacy;
mod queue;
mod run;
mod sends;
mod store;
mod web;

pub use self::cli::Cli;
