//! `sends`

use bustia_rules::send::{CALLBACK_MEMBER, SendInfo};
use diesel_async::RunQueryDsl;
use serde_json::json;

use super::list::{self, SendState};
use crate::cli::open;
use crate::cli::output::{Output, table};
use crate::postgres::connect::Purpose;
use crate::postgres::statement::statement;
use crate::postgres::{End, wake};
use crate::settings::Settings;

/// Few enough for one short transaction, and one entry of the journal.
const CANCELLED_AT_ONCE: i64 = 2000;

#[derive(clap::Subcommand, Debug)]
pub enum Command {
    /// List them, newest first
    List {
        /// Only those in this state
        #[arg(long)]
        state: Option<SendState>,
        /// Only those with exactly this biz_opaque_callback_data
        #[arg(long, value_name = "TEXT")]
        callback_data: Option<String>,
        /// The most to show
        #[arg(long, default_value_t = 50)]
        limit: u32,
    },
    /// Cancel those that are still queued
    Cancel(Which),
}

#[derive(clap::Args, Debug)]
#[group(required = true, multiple = false)]
pub struct Which {
    /// The ids of sends
    ids: Vec<String>,
    /// All with exactly this biz_opaque_callback_data
    #[arg(long, value_name = "TEXT")]
    callback_data: Option<String>,
    /// Every one
    #[arg(long)]
    all: bool,
}

pub async fn run(command: &Command, settings: &Settings, output: Output) -> anyhow::Result<bool> {
    match command {
        Command::List { state, callback_data, limit } => {
            let conn = open::to_inspect(settings).await?;
            let sends = list::latest(&conn, *state, callback_data.as_deref(), None, (*limit).into()).await?;
            let row = |send: &SendInfo| {
                let [recipient, reason] =
                    [&send.recipient, &send.reason].map(|text| text.clone().unwrap_or_default());
                [
                    send.id.clone(),
                    send.state.clone(),
                    send.created_at.format("%F %T").to_string(),
                    recipient,
                    reason,
                ]
            };
            output.show(&sends, || match sends.as_slice() {
                [] => "No such sends.".into(),
                _ => table(["ID", "STATE", "CREATED (UTC)", "RECIPIENT", "REASON"], sends.iter().map(row)),
            })?;
            Ok(true)
        }
        Command::Cancel(which) => cancel(which, settings, output).await,
    }
}

async fn cancel(which: &Which, settings: &Settings, output: Output) -> anyhow::Result<bool> {
    let (mut conn, mut cancelled) = (open::to_write(settings, Purpose::Command, End::Commit).await?, 0);
    loop {
        let cancelling = statement!("cancel_sends")
            .bind("ids", Some(which.ids.clone()).filter(|ids| !ids.is_empty()))
            .bind("member", CALLBACK_MEMBER)
            .bind("callback_data", which.callback_data.as_deref())
            .bind("limit", CANCELLED_AT_ONCE);
        match cancelling.execute(&mut conn).await? {
            0 => break,
            count => cancelled += count,
        }
    }
    wake::processors(&conn).await?;
    output.show(&json!({"cancelled": cancelled}), || {
        format!("Cancelled {cancelled}. One that has ended, or is being sent just now, cannot be cancelled.")
    })?;
    Ok(cancelled >= which.ids.len())
}
