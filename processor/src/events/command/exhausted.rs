//! `events`

use serde_json::json;

use crate::cli::open;
use crate::cli::output::{Output, table};
use crate::events::backlog::{self, Exhausted};
use crate::events::destinations;
use crate::postgres::wake;
use crate::settings::Settings;

#[derive(clap::Subcommand, Debug)]
pub enum Command {
    /// List them, newest first
    List {
        #[command(flatten)]
        only: Only,
        /// The most to show
        #[arg(long, default_value_t = 50)]
        limit: u32,
    },
    /// Give them a new round of attempts, under the same ids, and hurry those that wait
    Retry(Only),
    /// Drop them for good
    Discard(Only),
}

#[derive(clap::Args, Debug)]
pub struct Only {
    /// Only those for this destination
    #[arg(long)]
    destination: Option<String>,
}

pub async fn run(command: &Command, settings: &Settings, output: Output) -> anyhow::Result<bool> {
    let conn = open::to_inspect(settings).await?;
    match command {
        Command::List { only, limit } => {
            let events = backlog::exhausted(&conn, only.destination.as_deref(), (*limit).into()).await?;
            let row = |event: &Exhausted| {
                let (created, error) = (
                    event.created_at.format("%F %T").to_string(),
                    event.last_error.clone().unwrap_or_default(),
                );
                [event.destination.clone(), event.r#type.clone(), created, event.attempts.to_string(), error]
            };
            output.show(&events, || match events.as_slice() {
                [] => "No event is out of attempts.".into(),
                _ => table(
                    ["DESTINATION", "TYPE", "CREATED (UTC)", "ATTEMPTS", "LAST ERROR"],
                    events.iter().map(row),
                ),
            })?;
        }
        Command::Retry(only) => {
            let mut hurried = 0;
            for destination in destinations::all(&conn).await? {
                if only.destination.as_ref().is_none_or(|name| *name == destination.name) {
                    hurried += destinations::revive(&conn, &destination.name).await?;
                }
            }
            let count = backlog::retry_exhausted(&conn, only.destination.as_deref()).await?;
            wake::processors(&conn).await?;
            output.show(&json!({"queued": count, "hurried": hurried}), || {
                format!("Queued {count} again, and hurried {hurried} that were waiting.")
            })?;
        }
        Command::Discard(only) => {
            let count = backlog::discard_exhausted(&conn, only.destination.as_deref()).await?;
            output.show(&json!({"discarded": count}), || format!("Discarded {count}."))?;
        }
    }
    Ok(true)
}
