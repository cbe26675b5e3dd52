//! What a replay changed, or would.

use std::collections::{BTreeMap, HashSet};
use std::hash::{BuildHasher, Hash, RandomState};
use std::io::Write;

use serde_json::Value;

use crate::cli::output::Output;
use crate::ingest::preview::RowChange;
use crate::ingest::preview::snapshot::RowName;
use crate::ingest::{Done, Outcome};

const ROWS_SHOWN: usize = 10;
const VALUE_CHARS: usize = 60;

pub struct Report {
    output: Output,
    pub webhooks: usize,
    pub changes: BTreeMap<&'static str, usize>,
    /// Only for a dry run. It rolls each batch back, so a later one would count the same change again.
    repeats: Option<(HashSet<u64>, RandomState)>,
    rows: usize,
    first_rows: String,
}

impl Report {
    pub fn new(output: Output, is_dry_run: bool) -> Self {
        let repeats = is_dry_run.then(Default::default);
        Self { output, webhooks: 0, changes: BTreeMap::new(), repeats, rows: 0, first_rows: String::new() }
    }

    /// As JSON, the rows are printed at once, since there may be millions.
    pub fn add(&mut self, done: &Done) -> anyhow::Result<()> {
        self.webhooks += done.finished.len();
        self.count_all(&done.outcome);
        for row in &done.outcome.rows {
            if self.output.is_json {
                let opening = if self.rows == 0 { "{\"rows\": [" } else { "," };
                write!((self.output.stdout)(), "{opening}\n{}", serde_json::to_string(row)?)?;
            } else if self.rows < ROWS_SHOWN {
                self.first_rows += &describe_row(row);
            }
            self.rows += 1;
        }
        Ok(())
    }

    /// `summary` is the rest of the JSON, and `more` the rest of the text.
    pub fn finish(&self, mut summary: Value, more: &str) -> anyhow::Result<()> {
        if self.output.is_json && self.rows > 0 {
            let members = serde_json::to_string_pretty(&summary)?;
            return Ok(writeln!((self.output.stdout)(), "\n],{}", members.trim_start_matches('{'))?);
        }
        if let (Value::Object(members), Some(_)) = (&mut summary, &self.repeats) {
            members.insert("rows".into(), Value::Array(Vec::new()));
        }
        self.output.show(&summary, || self.describe() + more)
    }

    fn count_all(&mut self, outcome: &Outcome) {
        self.count("new_messages", &outcome.new_messages);
        self.count("updated_messages", &outcome.updated_messages);
        self.count("statuses", &outcome.advanced_statuses);
        self.count("new_leads", &outcome.new_leads);
        self.count("updated_leads", &outcome.updated_leads);
        self.count("merged_leads", &outcome.merged_leads);
        for (kind, count) in [
            ("group_statuses", outcome.new_member_statuses),
            ("notices", outcome.new_notices),
            ("dead_letters", outcome.parked.len()),
        ] {
            *self.changes.entry(kind).or_default() += count;
        }
    }

    fn count(&mut self, kind: &'static str, names: &[impl Hash]) {
        let is_first = |name: &_| {
            self.repeats.as_mut().is_none_or(|(seen, hasher)| seen.insert(hasher.hash_one((kind, name))))
        };
        let count = names.iter().map(is_first).filter(|is_first| *is_first).count();
        *self.changes.entry(kind).or_default() += count;
    }

    fn describe(&self) -> String {
        let changes = self.changes.iter().filter(|(_, count)| **count > 0);
        let lines: String =
            changes.map(|(kind, count)| format!("\n  {count:>8} {}", kind.replace('_', " "))).collect();
        let verdict = match (lines.is_empty(), self.repeats.is_some()) {
            (true, true) => "Nothing would change.",
            (true, false) => "Nothing changed.",
            (false, true) => "This would change:",
            (false, false) => "This changed:",
        };
        let rest = match self.rows.saturating_sub(ROWS_SHOWN) {
            0 => String::new(),
            count => format!("\n\nAnd {count} more; --json gives them all."),
        };
        format!("Read {} webhooks. {verdict}{lines}{}{rest}", self.webhooks, self.first_rows)
    }
}

fn describe_row(RowChange { name, before, after }: &RowChange) -> String {
    let title = match (name, before) {
        (RowName::Lead(_), None) => "A new lead".to_owned(),
        (RowName::Lead(id), Some(_)) => format!("Lead {id}"),
        (RowName::Wamid(wamid), None) => format!("{wamid}, new"),
        (RowName::Wamid(wamid), Some(_)) => wamid.clone(),
    };
    let short = |value: &Value| match value.to_string() {
        text if text.chars().count() > VALUE_CHARS => text.chars().take(VALUE_CHARS).chain(['…']).collect(),
        text => text,
    };
    let column = |(name, value): (&String, &Value)| {
        let was = before.as_ref().and_then(|before| before.get(name)).map(|was| short(was) + " → ");
        format!("\n  {name}: {}{}", was.unwrap_or_default(), short(value))
    };
    format!("\n\n{title}{}", after.iter().map(column).collect::<String>())
}
