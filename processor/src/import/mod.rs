//! Loads a CRM's leads from CSV, so that a known customer who writes is matched and not duplicated.

mod rows;
mod sheet;

use std::collections::HashMap;

use serde::Serialize;

use self::rows::Row;
pub use self::rows::read;
pub use self::sheet::Headers;
use crate::domain::party::Key;
use crate::domain::profile::Source;
use crate::ingest::Mode;
use crate::ingest::crm::{self, CrmLead, Upserted};
use crate::store::{Conn, locks, lookup, transaction};

/// Live ingest waits for one chunk at most.
const CHUNK_ROWS: usize = 2000;

#[derive(Default, Serialize)]
pub struct Report {
    pub new: usize,
    pub matched: usize,
    pub duplicate: usize,
    pub invalid: usize,
    /// One for each duplicate or invalid row.
    pub problems: Vec<Problem>,
}

#[derive(Serialize)]
pub struct Problem {
    pub line: usize,
    pub kind: &'static str,
    pub cause: String,
}

/// Each chunk commits by itself, so it is safe to interrupt and to repeat.
pub async fn load(
    conn: &mut Conn,
    mut rows: Vec<Row>,
    mode: &Mode,
    mut on_progress: impl FnMut(usize),
) -> anyhow::Result<Report> {
    let mut report = Report::default();
    accept_known_phones(conn, &mut rows).await?;
    let leads = distinct(rows, &mut report);
    on_progress(report.problems.len());
    for chunk in leads.chunks(CHUNK_ROWS) {
        let leads: Vec<_> = chunk.iter().map(|(_, lead)| lead).collect();
        let upsert = async |conn: &Conn| crm::upsert_leads(conn, &leads, Source::Import, mode).await;
        let results =
            locks::until_free(locks::COMMAND_PATIENCE, async || transaction(conn, mode.end, &upsert).await)
                .await?;
        for ((line, _), result) in chunk.iter().zip(results) {
            match result {
                Upserted::Created(_) => report.new += 1,
                Upserted::Matched(_) => report.matched += 1,
                Upserted::Repeated => {
                    report.duplicate(*line, "an earlier line has another number of the same person".into())
                }
                Upserted::Refused(cause) => report.invalid(*line, cause.into()),
            }
        }
        on_progress(chunk.len());
    }
    report.problems.sort_by_key(|problem| problem.line);
    Ok(report)
}

/// A number that Meta uses is one, even if no numbering plan has it.
async fn accept_known_phones(conn: &Conn, rows: &mut [Row]) -> anyhow::Result<()> {
    for chunk in rows.chunks_mut(CHUNK_ROWS) {
        let doubtful: Vec<_> =
            chunk.iter().filter_map(|row| Some(Key::phone(&row.if_known.as_ref()?.phone))).collect();
        let known = lookup::known_keys(conn, &doubtful).await?;
        for row in chunk {
            if let Some(lead) = row.if_known.take().filter(|lead| known.contains(&Key::phone(&lead.phone))) {
                row.lead = Ok(lead);
            }
        }
    }
    Ok(())
}

/// The first row for a phone or an id wins.
fn distinct(rows: Vec<Row>, report: &mut Report) -> Vec<(usize, CrmLead)> {
    let (mut phones, mut ids, mut leads) = (HashMap::new(), HashMap::new(), Vec::new());
    for Row { line, lead, .. } in rows {
        let lead = match lead {
            Ok(lead) => lead,
            Err(cause) => {
                report.invalid(line, cause);
                continue;
            }
        };
        let key = Key::phone(&lead.phone);
        if let Some(first) = phones.get(&key) {
            report.duplicate(line, format!("the same phone as line {first}"));
        } else if let Some(first) = lead.fields.external_id.as_ref().and_then(|id| ids.get(id)) {
            report.invalid(line, format!("the same id as line {first}, with another phone"));
        } else {
            phones.insert(key, line);
            ids.extend(lead.fields.external_id.clone().map(|id| (id, line)));
            leads.push((line, lead));
        }
    }
    leads
}

impl Report {
    fn duplicate(&mut self, line: usize, cause: String) {
        self.duplicate += 1;
        self.problems.push(Problem { line, kind: "duplicate", cause });
    }

    fn invalid(&mut self, line: usize, cause: String) {
        self.invalid += 1;
        self.problems.push(Problem { line, kind: "invalid", cause });
    }
}
