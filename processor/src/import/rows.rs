//! Reads each row of the file into a lead, or into the reason why it is not one.

use anyhow::{anyhow, bail, ensure};
use csv::StringRecord;

use super::sheet::{self, Headers, Layout};
use crate::domain::phone::Phone;
use crate::domain::typed_phone::{self, Region, Unreadable};
use crate::ingest::crm::CrmLead;
use crate::store::crm::{CrmFields, MAX_FIELD_CHARS};

pub struct Row {
    pub line: usize,
    pub lead: Result<CrmLead, String>,
    /// If no numbering plan has its phone: the lead that it is all the same, should Meta have used those digits.
    pub if_known: Option<CrmLead>,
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
            rows.push(row(line, &record, &layout, region));
        }
    }
    Ok(rows)
}

fn row(line: usize, record: &StringRecord, layout: &Layout, region: Option<Region>) -> Row {
    if record.iter().skip(layout.width).any(|cell| !cell.is_empty()) {
        let delimiter = char::from(layout.delimiter);
        let cause = format!(
            "the row has more cells than the header; put quotes round any text with {delimiter:?} in it"
        );
        return Row { line, lead: Err(cause), if_known: None };
    }
    let with_fields = |phone| Ok(CrmLead { phone, fields: fields(record, layout)?, consented_again: false });
    let typed = cell(record, Some(layout.phone)).unwrap_or_default();
    let lead = phone(typed, cell(record, layout.region), region).and_then(with_fields);
    let as_written = Phone::parse(typed_phone::without_zero_decimals(typed)).filter(|_| lead.is_err());
    Row { line, if_known: as_written.and_then(|phone| with_fields(phone).ok()), lead }
}

fn cell(record: &StringRecord, column: Option<usize>) -> Option<&str> {
    record.get(column?).filter(|cell| !cell.is_empty())
}

fn phone(typed: &str, own_region: Option<&str>, region: Option<Region>) -> Result<Phone, String> {
    let own_region = own_region.map(typed_phone::parse_region).transpose();
    let read = typed_phone::parse(typed, own_region.clone().ok().and_then(|own| own.or(region)));
    read.map_err(|cause| match (cause, own_region) {
        (Unreadable::NeedsRegion, Err(bad_region)) => bad_region,
        (cause @ Unreadable::NeedsRegion, _) => {
            format!("{typed:?}: {cause}; pass --region or add a region column")
        }
        (cause @ Unreadable::Empty, _) => cause.to_string(),
        (cause, _) => format!("{:?}: {cause}", typed.chars().take(40).collect::<String>()),
    })
}

fn fields(record: &StringRecord, layout: &Layout) -> Result<CrmFields, String> {
    if let Some(id) = cell(record, layout.id).filter(|id| typed_phone::is_rounded(id)) {
        return Err(format!("id {id:?}: {}", Unreadable::Rounded));
    }
    let id = cell(record, layout.id).map(typed_phone::without_zero_decimals);
    let [external_id, name, status] =
        [id, cell(record, layout.name), cell(record, layout.status)].map(|cell| cell.map(str::to_owned));
    // A file has no date, so its "no" may be older than a stop, and lifts none.
    let marketing_opt_out = cell(record, layout.opt_out).map(is_yes).transpose()?.filter(|is_yes| *is_yes);
    let fields = CrmFields { external_id, name, status, marketing_opt_out };
    if fields.is_too_long() {
        Err(format!("a cell is over {MAX_FIELD_CHARS} characters"))
    } else {
        Ok(fields)
    }
}

fn is_yes(cell: &str) -> Result<bool, String> {
    match typed_phone::without_zero_decimals(cell).to_lowercase().as_str() {
        "true" | "t" | "yes" | "y" | "1" => Ok(true),
        "false" | "f" | "no" | "n" | "0" => Ok(false),
        _ => Err(format!(
            "the opt-out {:?} is not yes or no, true or false, or 1 or 0",
            cell.chars().take(40).collect::<String>()
        )),
    }
}

/// A cell may span lines, but one whose later line reads as a row, phone and all, has swallowed that row.
fn swallows_rows(cell: &str, layout: &Layout) -> bool {
    cell.split(['\r', '\n']).skip(1).any(|line| {
        let cells: Vec<_> = line.split(char::from(layout.delimiter)).collect();
        cells.len() >= layout.width
            && cells.get(layout.phone).is_some_and(|cell| Phone::parse(cell).is_some())
    })
}

fn line_ends(bytes: &[u8]) -> usize {
    let ends = bytes.iter().filter(|byte| matches!(byte, b'\r' | b'\n')).count();
    ends - bytes.windows(2).filter(|pair| pair == b"\r\n").count()
}
