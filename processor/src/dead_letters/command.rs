//! `dead-letters`

use anyhow::Context;
use base64::prelude::{BASE64_STANDARD, Engine};
use bustia_whatsapp::Webhook;
use serde_json::json;

use super::queries::{self, Parked};
use crate::cli::open;
use crate::cli::output::{self, Output, table};
use crate::ingest::Worklist;
use crate::postgres::connect::Purpose;
use crate::postgres::{Conn, End};
use crate::settings::Settings;

#[derive(clap::Subcommand, Debug)]
pub enum Command {
    /// List them, newest first
    List {
        /// The most to show
        #[arg(long, default_value_t = 50)]
        limit: u32,
    },
    /// Print one, with the item as Meta sent it
    Show {
        /// Its number, from `dead-letters list`
        id: i64,
    },
    /// Run them through ingest again; those that are stored leave the list
    Retry(Selection),
    /// Drop them for good; a replay does not bring them back
    Discard(Selection),
}

#[derive(clap::Args, Debug)]
#[group(required = true, multiple = false)]
pub struct Selection {
    /// Their numbers, from `dead-letters list`
    #[arg(value_name = "ID")]
    ids: Vec<i64>,
    /// Every dead letter
    #[arg(long)]
    all: bool,
}

pub async fn run(command: &Command, settings: &Settings, output: Output) -> anyhow::Result<bool> {
    let conn = open::to_inspect(settings).await?;
    match command {
        Command::List { limit } => {
            let letters = queries::list(&conn, i64::MAX, (*limit).into()).await?;
            let row = |letter: &Parked| {
                let sequence = letter.stream_seq.map(|sequence| sequence.to_string()).unwrap_or_default();
                [
                    letter.id.to_string(),
                    letter.parked_at.format("%F %T").to_string(),
                    sequence,
                    letter.reason.clone(),
                ]
            };
            output.show(&letters, || match letters.as_slice() {
                [] => "No dead letters.".into(),
                _ => table(["ID", "PARKED (UTC)", "STREAM SEQ", "REASON"], letters.iter().map(row)),
            })?;
        }
        Command::Show { id } => {
            let (letter, raw) = load(&conn, *id).await?;
            let text = String::from_utf8_lossy(&raw);
            let result = json!({
                "id": id, "stream_seq": letter.stream_seq, "reason": letter.reason, "parked_at": letter.parked_at,
                "raw": text, "raw_base64": BASE64_STANDARD.encode(&raw),
            });
            output.show(&result, || {
                format!(
                    "Dead letter {id}, parked {}\n{}\n\n{text}",
                    letter.parked_at.format("%F %T UTC"),
                    letter.reason
                )
            })?;
        }
        Command::Retry(selection) => return retry(&selection.resolve(&conn).await?, settings, output).await,
        Command::Discard(selection) => {
            let count = queries::discard(&conn, selection.resolve(&conn).await?).await?;
            output.show(&json!({"discarded": count}), || format!("Discarded {count}."))?;
        }
    }
    Ok(true)
}

async fn retry(ids: &[i64], settings: &Settings, output: Output) -> anyhow::Result<bool> {
    let mut conn = open::to_write(settings, Purpose::Ingest, End::Commit).await?;
    // The item was never announced, so its events are sent now.
    let mode = settings.quiet_mode()?.with_events();
    let (bar, mut refused) = (output::progress(ids.len() as u64, "dead letters")?, Vec::new());
    for id in ids.iter().copied() {
        bar.advance(1);
        let (letter, raw) = load(&conn, id).await?;
        let mut worklist = Worklist::default();
        worklist.add(vec![Webhook::parse(raw.into(), letter.stream_seq, letter.occurred_at)]);
        let outcome = match worklist.try_once(&mut conn, &mode).await? {
            Ok(outcome) => outcome,
            Err(reason) => {
                refused.push((id, reason));
                continue;
            }
        };
        queries::settle(&conn, id, &outcome.refused).await?;
        refused.extend(outcome.refused.into_iter().next().map(|again| (id, again.reason)));
    }
    drop(bar);
    let stored = ids.len() - refused.len();
    let still_refused: Vec<_> =
        refused.iter().map(|(id, reason)| json!({"id": id, "reason": reason})).collect();
    output.show(&json!({"stored": stored, "still_refused": still_refused}), || {
        let reasons: String = refused.iter().map(|(id, reason)| format!("\n  {id}: {reason}")).collect();
        format!("Stored {stored}; {} still refused.{reasons}", refused.len())
    })?;
    Ok(refused.is_empty())
}

async fn load(conn: &Conn, id: i64) -> anyhow::Result<(Parked, Vec<u8>)> {
    let letter = queries::find(conn, id).await?.with_context(|| format!("there is no dead letter {id}"))?;
    Ok((letter, queries::bytes(conn, id, i32::MAX - 1).await?))
}

impl Selection {
    async fn resolve(&self, conn: &Conn) -> anyhow::Result<Vec<i64>> {
        let mut known = queries::ids(conn).await?;
        if let Some(id) = self.ids.iter().find(|id| known.binary_search(id).is_err()) {
            anyhow::bail!("there is no dead letter {id}");
        }
        known.retain(|id| self.all || self.ids.contains(id));
        Ok(known)
    }
}
