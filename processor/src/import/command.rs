//! `import`

use std::path::PathBuf;

use anyhow::Context;
use bustia_rules::typed_phone::{Region, parse_region};
use encoding_rs::Encoding;

use super::rows::Sheet;
use super::text::Text;
use super::{Headers, Policy, Report};
use crate::cli::open;
use crate::cli::output::{self, Output};
use crate::import;
use crate::leads::crm::Overwrite;
use crate::people::typed_numbers;
use crate::postgres::connect::Purpose;
use crate::settings::Settings;

#[derive(clap::Args, Debug)]
pub struct Options {
    /// A CSV file of up to 256 MiB and a million rows
    file: PathBuf,
    /// Its encoding, such as windows-1252, unless it starts with a byte order mark
    #[arg(long, default_value = "utf-8", value_parser = parse_encoding)]
    encoding: &'static Encoding,
    /// Where a row's id belongs to a lead that has none of the row's numbers, correct that lead's phone
    #[arg(long)]
    correct_phones: bool,
    /// Replace names and statuses that are set already, which are otherwise left and counted
    #[arg(long)]
    overwrite: bool,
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
    let named = || options.file.display().to_string();
    let text = Text::open(&options.file, options.encoding).with_context(named)?;
    let mode = settings.quiet_mode()?.dry_run_if(options.dry_run);
    let mut conn = open::to_write(settings, Purpose::Import, mode.end).await?;
    let home = typed_numbers::home(&conn).await?;
    let sheet = Sheet::read(text, &options.headers, options.region, home).with_context(named)?;

    let overwrite = if options.overwrite { Overwrite::Changed } else { Overwrite::UnsetOnly };
    let policy = Policy { corrects_phones: options.correct_phones, overwrite };
    let bar = output::progress(sheet.row_count as u64, "rows")?;
    let report = import::load(&mut conn, &sheet, policy, &mode, |count| bar.advance(count)).await?;
    drop(bar);
    output.show(&report, || describe(&report, options.dry_run))?;
    Ok(report.invalid == 0)
}

fn parse_encoding(label: &str) -> Result<&'static Encoding, &'static str> {
    Encoding::for_label_no_replacement(label.as_bytes())
        .ok_or("not an encoding such as utf-8, utf-16le, windows-1252 or shift_jis")
}

fn describe(report: &Report, is_dry_run: bool) -> String {
    let Report {
        new,
        matched,
        duplicate,
        invalid,
        skipped,
        corrected,
        cells_left,
        cells_changed,
        unused_columns,
        countries,
        notes,
        problems,
    } = report;
    let mut lines: Vec<_> = problems
        .iter()
        .map(|problem| format!("line {}: {}: {}", problem.line, problem.kind, problem.cause))
        .collect();
    lines.extend(notes.iter().map(|note| format!("note: {note}")));
    lines.extend(
        (!unused_columns.is_empty()).then(|| format!("Columns not used: {}", unused_columns.join(", "))),
    );
    let mut countries = Vec::from_iter(countries);
    countries.sort_by_key(|(_, rows)| std::cmp::Reverse(**rows));
    let countries: Vec<_> = countries.iter().map(|(country, rows)| format!("{country} {rows}")).collect();
    lines.extend((!countries.is_empty()).then(|| format!("By country: {}", countries.join(", "))));
    lines.extend((*corrected > 0).then(|| format!("Phones corrected: {corrected}")));
    lines.extend((*cells_changed > 0).then(|| format!("Cells changed: {cells_changed}")));
    lines.extend((*cells_left > 0).then(|| {
        format!(
            "Cells that differ from what is stored, and were left: {cells_left}; --overwrite changes them"
        )
    }));
    lines.extend((*skipped > 0).then(|| format!("Rows skipped for having no phone: {skipped}")));
    let note = if is_dry_run { " (dry run: nothing was changed)" } else { "" };
    lines.push(format!("{new} new, {matched} matched, {duplicate} duplicate, {invalid} invalid{note}"));
    lines.join("\n")
}
