//! Reads each row of the file into a lead, or into the reason why it is not one.

use anyhow::{anyhow, bail, ensure};
use csv::StringRecord;

use super::sheet::{self, Headers, Layout};
use crate::domain::typed_phone::{self, Region, Unreadable};
use crate::ingest::crm::CrmLead;
use crate::store::crm::{CrmFields, MAX_FIELD_CHARS};

pub struct Row {
    pub line: usize,
    pub lead: Result<CrmLead, String>,
}

/// Fails only where no row could be trusted.
pub fn read(bytes: &[u8], headers: &Headers, region: Option<Region>) -> anyhow::Result<Vec<Row>> {
    let line_at = |offset: usize| 1 + line_ends(bytes.get(..offset).unwrap_or_default());
    let text = str::from_utf8(bytes).map_err(|error| {
        anyhow!(
            r#"line {}: the text is not UTF-8; save the file as "CSV UTF-8""#,
            line_at(error.valid_up_to())
        )
    })?;
    if let Some(offset) = text.find('\0') {
        bail!(
            r#"line {}: there is a NUL character; remove it, or save the file as "CSV UTF-8""#,
            line_at(offset)
        );
    }
    ensure!(!text.trim().is_empty(), "the file is empty");
    let layout = sheet::layout(text, headers)?;

    let (mut rows, mut line, mut counted_to) = (Vec::new(), 1, 0);
    for record in sheet::records(text, layout.delimiter).skip(layout.records_to_skip) {
        let record = record?;
        // The reader's own line count misses bare CRs, and starts at the blank lines before a record.
        let rest = text
            .get(usize::try_from(record.position().map_or(0, csv::Position::byte))?..)
            .unwrap_or_default();
        let start = text.len() - rest.trim_start_matches(['\r', '\n']).len();
        line += line_ends(bytes.get(counted_to..start).unwrap_or_default());
        counted_to = start;
        if let Some(cell) = record.iter().find(|cell| swallows_rows(cell, &layout)) {
            bail!(
                "line {line}: a quotation mark is never closed, near {:?}",
                cell.chars().take(20).collect::<String>()
            );
        }
        if record.iter().any(|cell| !cell.is_empty()) {
            rows.push(Row { line, lead: lead(&record, &layout, region) });
        }
    }
    Ok(rows)
}

fn lead(record: &StringRecord, layout: &Layout, region: Option<Region>) -> Result<CrmLead, String> {
    if record.iter().skip(layout.width).any(|cell| !cell.is_empty()) {
        return Err(format!(
            "the row has more cells than the header; put quotes round any text with {:?} in it",
            char::from(layout.delimiter)
        ));
    }
    let cell = |column: Option<usize>| record.get(column?).filter(|cell| !cell.is_empty());
    let typed = cell(Some(layout.phone)).unwrap_or_default();
    let own_region = cell(layout.region).map(typed_phone::parse_region).transpose();
    let phone =
        match (typed_phone::parse(typed, own_region.clone().ok().and_then(|own| own.or(region))), own_region)
        {
            (Ok(phone), _) => phone,
            (Err(Unreadable::NeedsRegion), Err(bad_region)) => return Err(bad_region),
            (Err(cause @ Unreadable::NeedsRegion), _) => {
                return Err(format!("{typed:?}: {cause}; pass --region or add a region column"));
            }
            (Err(cause @ Unreadable::Empty), _) => return Err(cause.to_string()),
            (Err(cause), _) => {
                return Err(format!("{:?}: {cause}", typed.chars().take(40).collect::<String>()));
            }
        };
    if let Some(id) = cell(layout.id).filter(|id| typed_phone::is_rounded(id)) {
        return Err(format!("id {id:?}: {}", Unreadable::Rounded));
    }
    let id = cell(layout.id).map(typed_phone::without_zero_decimals);
    let [external_id, name, status] =
        [id, cell(layout.name), cell(layout.status)].map(|cell| cell.map(str::to_owned));
    let fields = CrmFields { external_id, name, status };
    if fields.is_too_long() {
        Err(format!("a cell is over {MAX_FIELD_CHARS} characters"))
    } else {
        Ok(CrmLead { phone, fields })
    }
}

/// A cell may span lines, but one whose later line reads as a row, phone and all, has swallowed that row.
fn swallows_rows(cell: &str, layout: &Layout) -> bool {
    cell.split(['\r', '\n']).skip(1).any(|line| {
        let cells: Vec<_> = line.split(char::from(layout.delimiter)).collect();
        cells.len() >= layout.width
            && cells.get(layout.phone).is_some_and(|cell| crate::domain::phone::Phone::parse(cell).is_some())
    })
}

fn line_ends(bytes: &[u8]) -> usize {
    let ends = bytes.iter().filter(|byte| matches!(byte, b'\r' | b'\n')).count();
    ends - bytes.windows(2).filter(|pair| pair == b"\r\n").count()
}
