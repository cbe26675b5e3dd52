//! `import`

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::Context;

use super::open;
use super::output::{self, Output};
use crate::config::Settings;
use crate::domain::typed_phone::{Region, parse_region};
use crate::import::{self, Headers, Report};
use crate::store::connect::Purpose;

const MAX_FILE_BYTES: u64 = 256 * 1024 * 1024;

#[derive(clap::Args, Debug)]
pub struct Options {
    /// A CSV file in UTF-8, of up to 256 MiB
    file: PathBuf,
    /// The country of numbers that have no country code, such as ES
    #[arg(long, value_parser = parse_region)]
    region: Option<Region>,
    /// Report what would happen, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    headers: Headers,
}

/// Valid rows are loaded even when others are not, which the exit code then shows.
pub async fn run(options: &Options, settings: &Settings, output: Output) -> anyhow::Result<bool> {
    let rows = read(&options.file).and_then(|bytes| import::read(&bytes, &options.headers, options.region));
    let rows = rows.with_context(|| options.file.display().to_string())?;
    let mode = settings.quiet_mode()?.dry_run_if(options.dry_run);
    let mut conn = open::to_write(settings, Purpose::Import, mode.end).await?;
    let bar = output::progress(rows.len() as u64, "rows")?;
    let report = import::load(&mut conn, rows, &mode, |count| bar.advance(count)).await?;
    drop(bar);
    output.show(&report, || describe(&report, options.dry_run))?;
    Ok(report.invalid == 0)
}

fn read(path: &Path) -> anyhow::Result<Vec<u8>> {
    let (file, mut bytes) = (File::open(path)?, Vec::new());
    let fits = file.metadata()?.len() <= MAX_FILE_BYTES
        && file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)? as u64 <= MAX_FILE_BYTES;
    anyhow::ensure!(fits, "the file is over 256 MiB; split it");
    Ok(bytes)
}

fn describe(report: &Report, is_dry_run: bool) -> String {
    let Report { new, matched, duplicate, invalid, problems } = report;
    let lines: String = problems
        .iter()
        .map(|problem| format!("line {}: {}: {}\n", problem.line, problem.kind, problem.cause))
        .collect();
    let note = if is_dry_run { " (dry run: nothing was changed)" } else { "" };
    format!("{lines}{new} new, {matched} matched, {duplicate} duplicate, {invalid} invalid{note}")
}
