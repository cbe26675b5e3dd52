//! `erase`

use std::collections::BTreeMap;
use std::io::IsTerminal;

use bustia_shared::bad_setting;
use serde_json::json;

use super::open;
use super::output::{self, Output};
use super::whom::Whom;
use crate::config::Settings;
use crate::files::Storage;
use crate::history::served;
use crate::privacy::log::Mirror;
use crate::privacy::scrub::{self, Scrubbed};
use crate::privacy::subject::Name;
use crate::privacy::{erase, retention};
use crate::store::connect::Purpose;
use crate::store::{Conn, erasures, lookup, media};

#[derive(clap::Args, Debug)]
pub struct Options {
    #[command(flatten)]
    whom: Whom,
    /// Print what would be removed, and remove nothing
    #[arg(long)]
    dry_run: bool,
    /// Do not ask first
    #[arg(long, short)]
    yes: bool,
}

/// Every step can be repeated, and a repeat finishes whatever an interrupted run left.
pub async fn run(options: &Options, settings: &Settings, output: Output) -> anyhow::Result<bool> {
    let asks = !options.yes && !options.dry_run;
    if asks && !std::io::stdin().is_terminal() {
        bad_setting!(
            "erasing cannot be undone, and there is no terminal to ask on: pass --yes, or --dry-run"
        );
    }
    let (name, mode) = (options.whom.name(), settings.quiet_mode()?.dry_run_if(options.dry_run));
    let (nats, database, storage) = (settings.nats()?, settings.database()?, settings.storage()?);
    let broker = nats.broker().await?;
    let stream = broker.stream().await?;
    let mut conn = open::to_write(settings, Purpose::Command, mode.end).await?;
    if !options.dry_run {
        served::check_connection(broker, &database, &conn).await??;
        Mirror::new(&database, mode.erasure_secret.clone(), true).reconcile(broker, &conn).await?;
    }
    if let Name::Lead(id) = name {
        anyhow::ensure!(
            lookup::lead(&conn, id).await?.is_some() || erasures::covers_lead(&conn, id).await?,
            "there is no lead {id}"
        );
    }
    if asks {
        let preview = erase::from_database(broker, &mut conn, &name, &mode.clone().dry_run_if(true)).await?;
        eprint!("This removes, for good:\n{}Type \"erase\" to go on: ", list(&preview.rows));
        anyhow::ensure!(
            std::io::stdin().lines().next().transpose()?.is_some_and(|line| line.trim() == "erase"),
            "nothing was erased"
        );
    }

    let erased = erase::from_database(broker, &mut conn, &name, &mode).await?;
    let bar = output::progress(stream.cached_info().state.messages, "webhooks searched")?;
    let scrubbed =
        scrub::run(&conn, broker, &stream, &erased.entries, &mode, |count| bar.inc(count as u64)).await?;
    bar.finish_and_clear();
    if !options.dry_run {
        delete_files(storage.as_ref(), &conn).await?;
    }
    let result = json!({"dry_run": options.dry_run, "rows": erased.rows, "stream": scrubbed});
    output.show(&result, || describe(&erased.rows, &scrubbed, options.dry_run))?;
    Ok(true)
}

async fn delete_files(storage: Option<&Storage>, conn: &Conn) -> anyhow::Result<()> {
    match storage {
        Some(storage) => while retention::delete_some_trash(conn, storage).await? > 0 {},
        None => anyhow::ensure!(
            media::trash(conn, 1).await?.is_empty(),
            "all but media files are erased: set BUSTIA_MEDIA_STORE and run this again"
        ),
    }
    Ok(())
}

fn list(rows: &BTreeMap<String, usize>) -> String {
    let lines: String = rows
        .iter()
        .filter(|(_, count)| **count > 0)
        .map(|(place, count)| format!("  {count:>6} {}\n", place.replace('_', " ")))
        .collect();
    if lines.is_empty() { "  nothing: the database holds no row on this person\n".into() } else { lines }
}

fn describe(rows: &BTreeMap<String, usize>, scrubbed: &Scrubbed, is_dry_run: bool) -> String {
    let (removed, overwrote) =
        if is_dry_run { ("Would remove", "Would overwrite") } else { ("Removed", "Overwrote") };
    let shared = match (scrubbed.shared, scrubbed.shared_until) {
        (0, _) => String::new(),
        (count, Some(until)) => format!(
            "\n{count} shared with other people stay in it until {}; ingest skips this person's part.",
            until.format("%F %T UTC")
        ),
        (count, None) => format!(
            "\n{count} shared with other people stay in it, and it has no age limit; set one with `stream --max-age`."
        ),
    };
    format!("{removed}:\n{}{overwrote} {} webhooks in the stream.{shared}", list(rows), scrubbed.overwritten)
}
