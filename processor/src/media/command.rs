//! `media`

use serde_json::json;

use super::queries::{self, MediaRow};
use crate::cli::open;
use crate::cli::output::{Output, table};
use crate::settings::Settings;

#[derive(clap::Subcommand, Debug)]
pub enum Command {
    /// List files, newest first
    List {
        /// Only those in these states, comma-separated
        #[arg(long, value_delimiter = ',', default_value = "pending,failed", value_parser = ["pending", "stored", "failed"])]
        state: Vec<String>,
        /// The most to show
        #[arg(long, default_value_t = 50)]
        limit: u32,
    },
    /// Try again now, with a new round of attempts
    Retry {
        /// The messages whose files to try
        #[arg(required_unless_present = "all", conflicts_with = "all")]
        wamids: Vec<String>,
        /// Every file that is not stored
        #[arg(long)]
        all: bool,
    },
}

pub async fn run(command: &Command, settings: &Settings, output: Output) -> anyhow::Result<bool> {
    let conn = open::to_inspect(settings).await?;
    match command {
        Command::List { state, limit } => {
            let states: Vec<_> = state.iter().map(String::as_str).collect();
            let files = queries::in_states(&conn, &states, (*limit).into()).await?;
            output.show(&files, || match files.as_slice() {
                [] => format!("No file is {}.", states.join(" or ")),
                _ => table(["WAMID", "SENT (UTC)", "STATE", "ATTEMPTS", "LAST ERROR"], files.iter().map(row)),
            })?;
            Ok(true)
        }
        Command::Retry { wamids, all } => {
            let count = queries::retry(&conn, (!all).then_some(wamids.as_slice())).await?;
            output.show(&json!({"queued": count}), || format!("Queued {count} again."))?;
            Ok(*all || count > 0)
        }
    }
}

fn row(file: &MediaRow) -> [String; 5] {
    let (sent, error) =
        (file.occurred_at.format("%F %T").to_string(), file.last_error.clone().unwrap_or_default());
    [file.wamid.clone(), sent, file.state.clone(), file.attempts.to_string(), error]
}
