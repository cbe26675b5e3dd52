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

use bustia_rules::party::Key;
use bustia_rules::typed_phone;

use self::chunk::Loaded;
use self::people::Person;
pub use self::report::Report;
pub use self::rows::read;
use self::rows::{Row, Sheet};
pub use self::sheet::Headers;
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
pub async fn load(
    conn: &mut Conn,
    Sheet { mut rows, notes, unused_columns }: Sheet,
    policy: Policy,
    mode: &Mode,
    mut on_progress: impl FnMut(usize),
) -> anyhow::Result<Report> {
    let mut report = Report { notes, unused_columns, ..Report::default() };
    accept_known_phones(conn, &mut rows).await?;
    let (people, mut stops) = people::distinct(rows, &mut report);
    on_progress(report.duplicate + report.invalid + report.skipped);

    for chunk in people.chunks(if policy.corrects_phones { CHUNK_ROWS_TO_CORRECT } else { CHUNK_ROWS }) {
        let load = async |conn: &Conn| chunk::load(conn, chunk, policy, mode).await;
        let loaded =
            locks::until_free(locks::COMMAND_PATIENCE, async || transaction(conn, mode.end, &load).await)
                .await?;
        for (person, loaded) in chunk.iter().zip(loaded) {
            if matches!(loaded.result, Upserted::Repeated | Upserted::Refused(_)) {
                stops.extend(person.stop());
            }
            count(&mut report, person, loaded);
        }
        on_progress(chunk.len());
    }
    for chunk in stops.chunks(CHUNK_ROWS) {
        let stop = async |conn: &Conn| stops::apply(conn, chunk, policy.overwrite, mode).await;
        locks::until_free(locks::COMMAND_PATIENCE, async || transaction(conn, mode.end, &stop).await).await?;
    }
    report.problems.sort_by_key(|problem| problem.line);
    Ok(report)
}

/// A number that Meta uses is one, whatever else it could be.
async fn accept_known_phones(conn: &Conn, rows: &mut [Row]) -> anyhow::Result<()> {
    for chunk in rows.chunks_mut(CHUNK_ROWS) {
        let doubtful =
            chunk.iter().flat_map(|row| &row.numbers).filter_map(|number| number.if_known.as_ref());
        let known = typed_numbers::used_by_meta(conn, &doubtful.map(Key::phone).collect::<Vec<_>>()).await?;
        for number in chunk.iter_mut().flat_map(|row| &mut row.numbers) {
            if let Some(phone) = number.if_known.take().filter(|phone| known.contains(&Key::phone(phone))) {
                number.read = Ok(phone);
            }
        }
    }
    Ok(())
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
