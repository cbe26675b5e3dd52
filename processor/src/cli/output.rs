//! Results go to standard output, for people or as JSON; progress and questions go to standard error.

use std::cell::Cell;
use std::io::{ErrorKind, Write};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;

const PROGRESS_LINE_EVERY: Duration = Duration::from_secs(2);

#[derive(Clone, Copy)]
pub struct Output {
    pub is_json: bool,
    /// Standard output, unless a test reads it.
    pub stdout: fn() -> Box<dyn Write>,
}

impl Output {
    pub fn show(self, result: &impl Serialize, for_people: impl FnOnce() -> String) -> anyhow::Result<()> {
        let text = if self.is_json { serde_json::to_string_pretty(result)? } else { harmless(&for_people()) };
        match writeln!((self.stdout)(), "{}", text.trim_end()) {
            Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
            _ => Ok(()),
        }
    }
}

/// A customer's text must not be able to drive the terminal.
fn harmless(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\n' && c != '\t', "\u{fffd}")
}

pub fn table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let mut table = comfy_table::Table::new();
    table.load_style(comfy_table::presets::NOTHING).set_header(header).add_rows(rows);
    table.trim_fmt() + "\n"
}

/// A bar on a terminal, which goes when this is dropped. Elsewhere, as in a job's log, a line now and then.
pub struct Progress {
    bar: ProgressBar,
    said_at: Cell<Instant>,
}

pub fn progress(total: u64, unit: &str) -> anyhow::Result<Progress> {
    let style = ProgressStyle::with_template("{wide_bar} {human_pos}/{human_len} {msg}, {eta} left")?;
    let bar = ProgressBar::new(total).with_style(style).with_message(unit.to_owned());
    Ok(Progress { bar: bar.with_finish(indicatif::ProgressFinish::AndClear), said_at: Instant::now().into() })
}

impl Progress {
    pub fn advance(&self, count: usize) {
        let bar = &self.bar;
        bar.inc(count as u64);
        if bar.is_hidden() && self.said_at.get().elapsed() >= PROGRESS_LINE_EVERY {
            self.said_at.set(Instant::now());
            eprintln!("{} of {} {}", bar.position(), bar.length().unwrap_or_default(), bar.message());
        }
    }
}

/// Says what is about to happen, and returns whether the operator typed `word`.
pub fn confirms(warning: &str, word: &str) -> anyhow::Result<bool> {
    eprint!("{}Type \"{word}\" to go on: ", harmless(warning));
    Ok(std::io::stdin().lines().next().transpose()?.is_some_and(|line| line.trim() == word))
}
