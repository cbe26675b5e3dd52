//! `destinations`

mod add;
mod list;
mod sample;

use anyhow::Context;
use serde_json::json;

use crate::cli::open;
use crate::cli::output::Output;
use crate::events::destinations::{self, Destination};
use crate::postgres::connect::Purpose;
use crate::postgres::{Conn, End, wake};
use crate::settings::Settings;

#[derive(clap::Subcommand, Debug)]
pub enum Command {
    /// List them, with how many events wait for each
    List,
    /// Add one, or change the one of that name, and print its signing secret
    Add(add::Options),
    /// Give one a new signing secret; the old one also signs for a while
    Rotate {
        /// The destination's name
        name: String,
        #[command(flatten)]
        signing: add::Signing,
    },
    /// Send one a sample, and show how it answers
    Test(sample::Options),
    /// Remove one, with its undelivered events
    Remove {
        /// The destination's name
        name: String,
    },
}

pub async fn run(command: &Command, settings: &Settings, output: Output) -> anyhow::Result<bool> {
    let mut conn = open::to_write(settings, Purpose::Command, End::Commit).await?;
    match command {
        Command::List => list::run(&conn, output).await?,
        Command::Add(options) => add::run(options, &mut conn, output).await?,
        Command::Rotate { name, signing } => {
            add::rotate(find(&conn, name).await?, signing, &mut conn, output).await?
        }
        Command::Test(options) => {
            return sample::run(options, &find(&conn, &options.name).await?, output).await;
        }
        Command::Remove { name } => {
            let dropped = destinations::remove(&mut conn, name).await?.with_context(|| unknown(name))?;
            output.show(&json!({"name": name, "dropped_events": dropped}), || {
                format!("Removed {name}, and {dropped} undelivered events.")
            })?;
        }
    }
    // An idle processor does not look for itself.
    if !matches!(command, Command::List) {
        wake::processors(&conn).await?;
    }
    Ok(true)
}

async fn find(conn: &Conn, name: &str) -> anyhow::Result<Destination> {
    destinations::find(conn, name).await?.with_context(|| unknown(name))
}

fn unknown(name: &str) -> String {
    format!("there is no destination {name:?}")
}

fn format_of(destination: &Destination) -> &'static str {
    if destination.is_forwarded_to() { "meta" } else { "events" }
}
