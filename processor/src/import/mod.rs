//! Loads a CRM's leads from CSV, so that a known customer who writes is matched and not duplicated.

mod chunk;
pub mod command;
mod people;
mod regions;
mod report;
mod rows;
mod sheet;
mod stops;
#[cfg(test)]
mod tests;
mod text;

use std::collections::{BTreeSet, HashSet};

use bustia_rules::party::Key;
use bustia_rules::typed_phone;

use self::chunk::Loaded;
use self::people::{Numbers, Person};
pub use self::report::Report;
use self::rows::{Row, Sheet};
pub use self::sheet::Headers;
use self::stops::Stop;
use crate::ingest::Mode;
use crate::leads::crm::Overwrite;
use crate::leads::upsert::Upserted;
use crate::people::typed_numbers;
use crate::postgres::{Conn, locks, transaction};

/// Live ingest waits for one chunk at most.
const CHUNK_ROWS: usize = 2000;
/// Each correction takes a dozen statements of its own.
const CHUNK_ROWS_TO_CORRECT: usize = 100;

/// What an import may do to leads that are there.
#[derive(Clone, Copy)]
pub struct Policy {
    pub corrects_phones: bool,
    pub overwrite: Overwrite,
}

/// Each chunk commits by itself, so it is safe to interrupt and to repeat.
async fn load(
    conn: &mut Conn,
    sheet: &Sheet,
    policy: Policy,
    mode: &Mode,
    mut on_progress: impl FnMut(usize),
) -> anyhow::Result<Report> {
    let mut report = Report {
        notes: sheet.notes.clone(),
        unused_columns: sheet.unused_columns.clone(),
        ..Report::default()
    };
    let (mut rows, mut numbers) = (sheet.rows(|_| true)?, Numbers::default());
    while let Some(chunk) = next_chunk(conn, &mut rows, CHUNK_ROWS).await? {
        chunk.iter().try_for_each(|row| numbers.note(row))?;
    }

    let (mut rows, mut people, mut to_stop) = (sheet.rows(|_| true)?, numbers.into_people(), BTreeSet::new());
    let size = if policy.corrects_phones { CHUNK_ROWS_TO_CORRECT } else { CHUNK_ROWS };
    while let Some(chunk) = next_chunk(conn, &mut rows, size).await? {
        on_progress(chunk.len());
        to_stop.extend(chunk.iter().filter(|row| row.is_opted_out).map(|row| row.line));
        let single: HashSet<_> =
            chunk.iter().filter(|row| row.numbers.len() == 1).map(|row| row.line).collect();
        let admitted: Vec<_> = chunk.into_iter().filter_map(|row| people.admit(row, &mut report)).collect();
        let load = async |conn: &Conn| chunk::load(conn, &admitted, policy, mode).await;
        let loaded =
            locks::until_free(locks::COMMAND_PATIENCE, async || transaction(conn, mode.end, &load).await)
                .await?;
        for (person, loaded) in admitted.iter().zip(loaded) {
            // Its lead has the opt-out. Any of several numbers may have been left out of that lead.
            if matches!(loaded.result, Upserted::Created(_) | Upserted::Matched(_))
                && single.contains(&person.line)
            {
                to_stop.remove(&person.line);
            }
            count(&mut report, person, loaded);
        }
    }
    drop(people);

    let mut rows = sheet.rows(|line| to_stop.contains(&line))?;
    while let Some(chunk) = next_chunk(conn, &mut rows, CHUNK_ROWS).await? {
        let stops: Vec<_> =
            chunk.into_iter().map(|row| Stop { phones: row.phones(), external_id: row.id }).collect();
        let stop = async |conn: &Conn| stops::apply(conn, &stops, policy.overwrite, mode).await;
        locks::until_free(locks::COMMAND_PATIENCE, async || transaction(conn, mode.end, &stop).await).await?;
    }
    Ok(report.finished())
}

/// A number that Meta uses is one, whatever else it could be.
async fn next_chunk(
    conn: &Conn,
    rows: impl Iterator<Item = anyhow::Result<Row>>,
    size: usize,
) -> anyhow::Result<Option<Vec<Row>>> {
    let mut chunk: Vec<_> = rows.take(size).collect::<Result<_, _>>()?;
    let doubtful = chunk.iter().flat_map(|row| &row.numbers).filter_map(|number| number.if_known.as_ref());
    let known = typed_numbers::used_by_meta(conn, &doubtful.map(Key::phone).collect::<Vec<_>>()).await?;
    for number in chunk.iter_mut().flat_map(|row| &mut row.numbers) {
        if let Some(phone) = number.if_known.take().filter(|phone| known.contains(&Key::phone(phone))) {
            number.read = Ok(phone);
        }
    }
    Ok(Some(chunk).filter(|chunk| !chunk.is_empty()))
}

fn count(report: &mut Report, person: &Person, loaded: Loaded) {
    let Loaded { result, was_corrected, cells_that_differed, cells_left, left_out } = loaded;
    match result {
        Upserted::Created(_) => report.new += 1,
        Upserted::Matched(_) => {
            report.matched += 1;
            report.cells_left += cells_left;
            report.cells_changed += cells_that_differed.saturating_sub(cells_left);
        }
        Upserted::Repeated => {
            return report
                .duplicate(person.line, "an earlier line has another number of the same person".into());
        }
        Upserted::Refused(cause) => return report.invalid(person.line, cause.into()),
    }
    report.corrected += usize::from(was_corrected);
    *report.countries.entry(typed_phone::country_of(&person.phone)).or_default() += 1;
    left_out.into_iter().for_each(|cause| report.left_out(person.line, cause));
}
