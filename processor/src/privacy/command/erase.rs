//! `erase`

use std::collections::BTreeMap;
use std::io::IsTerminal;

use bustia_rules::time::Time;
use bustia_shared::bad_setting;

use super::person::PersonArgs;
use crate::archive::archive_state;
use crate::cli::open;
use crate::cli::output::{self, Output};
use crate::cli::phone::PhoneRegion;
use crate::postgres::connect::Purpose;
use crate::privacy::erase;
use crate::privacy::eraser::{Eraser, Report, Target};
use crate::settings::Settings;

#[derive(clap::Args, Debug)]
pub struct Options {
    #[command(flatten)]
    whom: PersonArgs,
    /// Remove only this message's content, with its edits and files
    #[arg(long, group = "PersonArgs")]
    wamid: Option<String>,
    #[command(flatten)]
    region: PhoneRegion,
    /// Print what would be removed, and remove nothing
    #[arg(long)]
    dry_run: bool,
    /// Do not ask first
    #[arg(long, short)]
    yes: bool,
}

pub async fn run(options: &Options, settings: &Settings, output: Output) -> anyhow::Result<bool> {
    let asks = !options.yes && !options.dry_run;
    if asks && !std::io::stdin().is_terminal() {
        bad_setting!(
            "erasing cannot be undone, and there is no terminal to ask on: pass --yes, or --dry-run"
        );
    }
    let mode = settings.quiet_mode()?.dry_run_if(options.dry_run);
    let (journal, storage) = (settings.journal()?, settings.storage()?);
    let broker = journal.nats.broker().await?;
    let stream = broker.stream().await?;
    let mut conn = open::to_write(settings, Purpose::Command, mode.end).await?;
    let target = match &options.wamid {
        Some(wamid) => Target::Message(wamid.clone()),
        None => Target::Person(options.whom.name(&conn, options.region).await?),
    };
    if !options.dry_run {
        journal.compare().await?;
    }
    let archive = settings.archive()?;
    let eraser = Eraser {
        broker,
        journal: &journal,
        storage: storage.as_ref(),
        archive: archive.as_ref(),
        mode: &mode,
    };
    eraser.prepare(&conn, &target).await?;
    if asks {
        let trial = Eraser { mode: &mode.clone().dry_run_if(true), ..eraser };
        let preview = trial.remove(&mut conn, &target, Time::now()).await?.erased;
        let warning = format!("This removes, for good:\n{}", list(&preview.rows));
        anyhow::ensure!(output::confirms(&warning, "erase")?, "nothing was erased");
    }

    let archived = archive_state::find(&conn).await?.map_or(0, |state| state.webhooks.unsigned_abs());
    let bar = output::progress(stream.cached_info().state.messages + archived, "webhooks searched")?;
    let removed = eraser.remove(&mut conn, &target, erase::moment().await).await?;
    let report = eraser.finish(&conn, removed, |count| bar.advance(count)).await?;
    drop(bar);
    output.show(&report, || describe(&report))?;
    Ok(true)
}

fn list(rows: &BTreeMap<String, usize>) -> String {
    let lines: String = rows
        .iter()
        .filter(|(_, count)| **count > 0)
        .map(|(place, count)| format!("  {count:>6} {}\n", place.replace('_', " ")))
        .collect();
    if lines.is_empty() { "  nothing: the database holds no row on this person\n".into() } else { lines }
}

fn describe(Report { rows, stream: scrubbed, archive, dry_run }: &Report) -> String {
    let (removed, overwrote) =
        if *dry_run { ("Would remove", "Would overwrite") } else { ("Removed", "Overwrote") };
    let archived = archive
        .map(|count| format!("\n{removed} their items from {count} webhooks in the archive."))
        .unwrap_or_default();
    format!(
        "{removed}:\n{}{overwrote} {} webhooks in the stream, and parts of {} more.{archived}",
        list(rows),
        scrubbed.overwritten,
        scrubbed.shared
    )
}
