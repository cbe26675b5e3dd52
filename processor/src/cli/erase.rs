//! `erase`

use std::collections::BTreeMap;
use std::io::IsTerminal;

use bustia_shared::bad_setting;
use serde_json::json;

use super::output::{self, Output};
use super::person::Person;
use crate::privacy::erase;
use crate::privacy::log::Mirror;
use crate::privacy::scrub::{self, Scrubbed};
use crate::privacy::subject::Name;
use crate::services::Services;
use crate::store::connect::Purpose;
use crate::store::{Conn, End, erasures, lookup, media};

#[derive(clap::Args, Debug)]
pub struct Options {
    #[command(flatten)]
    person: Person,
    /// Print what would be removed, and remove nothing
    #[arg(long)]
    dry_run: bool,
    /// Do not ask first
    #[arg(long, short)]
    yes: bool,
}

/// Every step can be repeated, and a repeat finishes whatever an interrupted run left.
pub async fn run(options: &Options, services: &Services, output: Output) -> anyhow::Result<bool> {
    let asks = !options.yes && !options.dry_run;
    if asks && !std::io::stdin().is_terminal() {
        bad_setting!(
            "erasing cannot be undone, and there is no terminal to ask on: pass --yes, or --dry-run"
        );
    }
    let (name, mode) = (options.person.name(), services.quiet_mode().dry_run_if(options.dry_run));
    let broker = services.broker().await?;
    let stream = broker.stream().await?;
    services.open_database(options.dry_run).await?;
    let mut conn = services.database.connect(Purpose::Command).await?;
    if !options.dry_run {
        services.is_served(&conn).await??;
        Mirror::new(&services.database, services.erasure_secret.clone(), true)
            .reconcile(broker, &conn)
            .await?;
    }
    if let Name::Lead(id) = name {
        anyhow::ensure!(
            lookup::lead(&conn, id).await?.is_some() || erasures::covers_lead(&conn, id).await?,
            "there is no lead {id}"
        );
    }
    if asks {
        let preview = erase::from_database(services, broker, &mut conn, &name, End::RollBack).await?;
        eprint!("This removes, for good:\n{}Type \"erase\" to go on: ", list(&preview.rows));
        anyhow::ensure!(
            std::io::stdin().lines().next().transpose()?.is_some_and(|line| line.trim() == "erase"),
            "nothing was erased"
        );
    }

    let erased = erase::from_database(services, broker, &mut conn, &name, mode.end).await?;
    let bar = output::progress(stream.cached_info().state.messages, "webhooks searched")?;
    let scrubbed =
        scrub::run(&conn, broker, &stream, &erased.entries, &mode, |count| bar.inc(count as u64)).await?;
    bar.finish_and_clear();
    if !options.dry_run {
        delete_files(services, &conn).await?;
    }
    let result = json!({"dry_run": options.dry_run, "rows": erased.rows, "stream": scrubbed});
    output.show(&result, || describe(&erased.rows, &scrubbed, options.dry_run))?;
    Ok(true)
}

async fn delete_files(services: &Services, conn: &Conn) -> anyhow::Result<()> {
    match &services.storage {
        Some(storage) => while storage.delete_some_trash(conn).await? > 0 {},
        None => anyhow::ensure!(
            media::trash(conn, 1).await?.is_empty(),
            "all but media files are erased: set BUSTIA_MEDIA_STORE and run this again"
        ),
    }
    Ok(())
}

fn list(rows: &BTreeMap<&str, usize>) -> String {
    let lines: String = rows
        .iter()
        .filter(|(_, count)| **count > 0)
        .map(|(place, count)| format!("  {count:>6} {}\n", place.replace('_', " ")))
        .collect();
    if lines.is_empty() { "  nothing: the database holds no row on this person\n".into() } else { lines }
}

fn describe(rows: &BTreeMap<&str, usize>, scrubbed: &Scrubbed, is_dry_run: bool) -> String {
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
