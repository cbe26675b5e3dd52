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

pub use crate::app::Cli;
