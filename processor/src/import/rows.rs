//! Reads each row of the file into a lead, or into the reason why it is not one.

use std::collections::HashSet;
use std::io;

use anyhow::{bail, ensure};
use bustia_rules::party::Key;
use bustia_rules::phone::Phone;
use bustia_rules::typed_phone::{self, Home, Region, Unreadable};
use csv::StringRecord;

use super::regions;
use super::sheet::{self, Headers, Layout};
use super::text::Text;
use crate::leads::crm::{CrmFields, MAX_FIELD_CHARS};

/// Each row costs some memory, for finding duplicates.
const MOST_ROWS: usize = 1_000_000;
const MOST_NUMBERS: usize = 20;
const MAX_PHONE_CELL_BYTES: usize = 2000;

/// What is known of the file as a whole. Its rows stay on disk.
pub struct Sheet {
    text: Text,
    layout: Layout,
    region: Option<Region>,
    home: Home,
    pub row_count: usize,
    pub notes: Vec<String>,
    pub unused_columns: Vec<String>,
}

pub struct Row {
    pub line: usize,
    pub numbers: Vec<Number>,
    pub fields: Result<CrmFields, String>,
    /// These two are read apart from the fields, since an opt-out counts even on a row that cannot be loaded.
    pub is_opted_out: bool,
    pub id: Option<String>,
}

impl Row {
    /// Those that could be read, each once.
    pub fn phones(&self) -> Vec<Phone> {
        let mut seen = HashSet::new();
        let read = self.numbers.iter().filter_map(|number| number.read.clone().ok());
        read.filter(|phone| seen.insert(Key::phone(phone))).collect()
    }
}

pub struct Number {
    pub read: Result<Phone, String>,
    /// If it was refused: its digits, which count all the same should Meta have used them.
    pub if_known: Option<Phone>,
}

impl Sheet {
    /// Fails only where no row could be trusted.
    pub fn read(text: Text, headers: &Headers, region: Option<Region>, home: Home) -> anyhow::Result<Self> {
        let head = text.head()?;
        ensure!(!head.trim().is_empty(), "the file is empty");
        let (mut layout, mut notes) = (sheet::layout(&head, headers)?, Vec::new());
        let mut row_count = 0;
        for record in filled_records(&text, &layout)? {
            let (line, record) = record?;
            if let Some(cell) = record.iter().find(|cell| swallows_rows(cell, &layout)) {
                bail!(
                    "line {line}: a quotation mark is never closed, near {:?}",
                    cell.chars().take(20).collect::<String>()
                );
            }
            row_count += 1;
            ensure!(row_count <= MOST_ROWS, "the file has over 1,000,000 rows; split it");
        }
        let records = filled_records(&text, &layout)?.flatten().map(|(_, record)| record);
        if let Some(cause) = regions::doubt(&layout, records, region) {
            notes.push(format!(
                "the column region was ignored, since {cause}; to use it, pass --region-column region"
            ));
            layout.region = None;
        }
        // Where people live need not be where their numbers are, so `--region` counts for more.
        layout.region = layout.region.or(layout.country.filter(|_| region.is_none()));
        Ok(Self { unused_columns: layout.unused_columns(), text, layout, region, home, row_count, notes })
    }

    /// Those on the lines that are wanted.
    pub fn rows(
        &self,
        is_wanted: impl Fn(usize) -> bool,
    ) -> io::Result<impl Iterator<Item = anyhow::Result<Row>>> {
        let wanted = filled_records(&self.text, &self.layout)?
            .filter(move |record| record.as_ref().map_or(true, |(line, _)| is_wanted(*line)));
        Ok(wanted.map(|record| {
            record.map(|(line, record)| row(line, &record, &self.layout, self.region, &self.home))
        }))
    }
}

fn filled_records(
    text: &Text,
    layout: &Layout,
) -> io::Result<impl Iterator<Item = anyhow::Result<(usize, StringRecord)>> + use<>> {
    let below_header = text.records(layout.delimiter)?.skip(layout.records_to_skip);
    Ok(below_header.filter(|record| {
        record.as_ref().map_or(true, |(_, cells)| cells.iter().any(|cell| !cell.is_empty()))
    }))
}

fn row(line: usize, record: &StringRecord, layout: &Layout, region: Option<Region>, home: &Home) -> Row {
    let unusable =
        |cause| Row { line, numbers: Vec::new(), fields: Err(cause), is_opted_out: false, id: None };
    if record.iter().skip(layout.header.len()).any(|cell| !cell.is_empty()) {
        let delimiter = char::from(layout.delimiter);
        return unusable(format!(
            "the row has more cells than the header; put quotes round any text with {delimiter:?} in it"
        ));
    }
    let cells: Vec<_> = layout.phones.iter().filter_map(|column| cell(record, Some(*column))).collect();
    if cells.iter().any(|cell| cell.len() > MAX_PHONE_CELL_BYTES) {
        return unusable("a phone's cell is far too long".into());
    }
    let typed: Vec<_> = cells.into_iter().flat_map(typed_phone::split).collect();
    if typed.len() > MOST_NUMBERS {
        return unusable(format!("the row has over {MOST_NUMBERS} numbers"));
    }
    let number = |typed| {
        let read = phone(typed, cell(record, layout.region), region, home);
        Number { if_known: read.as_ref().err().and_then(|_| typed_phone::as_written(typed)), read }
    };
    Row {
        line,
        numbers: typed.into_iter().map(number).collect(),
        fields: fields(record, layout),
        is_opted_out: opt_outs(record, layout).any(|opt_out| opt_out == Ok(true)),
        id: id(record, layout).ok().flatten().filter(|id| id.chars().count() <= MAX_FIELD_CHARS),
    }
}

fn cell(record: &StringRecord, column: Option<usize>) -> Option<&str> {
    record.get(column?).filter(|cell| !cell.is_empty())
}

fn phone(
    typed: &str,
    own_region: Option<&str>,
    region: Option<Region>,
    home: &Home,
) -> Result<Phone, String> {
    let own_region = own_region.map(typed_phone::parse_region).transpose();
    let read = match &own_region {
        Ok(own) => home.read(typed, own.or(region)),
        // The row is from some country, and it could be any.
        Err(_) => Home::default().read(typed, None).and_then(|_| home.read(typed, None)),
    };
    read.map_err(|cause| match (cause, own_region) {
        (Unreadable::NeedsRegion, Err(bad_region)) => bad_region,
        (cause @ Unreadable::NeedsRegion, _) => {
            format!("{typed:?}: {cause}; pass --region or add a region column")
        }
        (cause @ Unreadable::Empty, _) => cause.to_string(),
        (cause, _) => format!("{:?}: {cause}", typed.chars().take(40).collect::<String>()),
    })
}

fn id(record: &StringRecord, layout: &Layout) -> Result<Option<String>, String> {
    let Some(cell) = cell(record, layout.id) else { return Ok(None) };
    // Exports write `'7001` or `="7001"`, to keep a spreadsheet from taking it for a number.
    let as_text = cell.strip_prefix('\'').or_else(|| cell.strip_prefix("=\"")?.strip_suffix('"'));
    match as_text {
        Some(id) => Ok(Some(id.to_owned()).filter(|id| !id.is_empty())),
        None if typed_phone::is_rounded(cell) => Err(format!("id {cell:?}: {}", Unreadable::Rounded)),
        None => Ok(Some(typed_phone::without_zero_decimals(cell).to_owned())),
    }
}

/// What each of the two columns says, so that a bad cell in one does not hide the other.
fn opt_outs(record: &StringRecord, layout: &Layout) -> impl Iterator<Item = Result<bool, String>> {
    let opt_out = cell(record, layout.opt_out).map(|cell| is_yes("opt-out", cell));
    let no_opt_in = cell(record, layout.opt_in).map(|cell| is_yes("opt-in", cell).map(|accepts| !accepts));
    opt_out.into_iter().chain(no_opt_in)
}

fn fields(record: &StringRecord, layout: &Layout) -> Result<CrmFields, String> {
    let (external_id, status) = (id(record, layout)?, cell(record, layout.status).map(str::to_owned));
    let name_parts: Vec<_> = layout.names.iter().filter_map(|column| cell(record, Some(*column))).collect();
    let name = Some(name_parts.join(" ")).filter(|name| !name.is_empty());
    // A file has no date, so its "no" may be older than a stop, and lifts none.
    let marketing_opt_out =
        opt_outs(record, layout).collect::<Result<Vec<_>, _>>()?.contains(&true).then_some(true);
    let fields = CrmFields { external_id, name, status, marketing_opt_out, consented_at: None };
    if fields.is_too_long() {
        Err(format!("a cell is over {MAX_FIELD_CHARS} characters"))
    } else {
        Ok(fields)
    }
}

fn is_yes(column: &str, cell: &str) -> Result<bool, String> {
    match typed_phone::without_zero_decimals(cell).to_lowercase().as_str() {
        "true" | "t" | "yes" | "y" | "1" => Ok(true),
        "false" | "f" | "no" | "n" | "0" => Ok(false),
        _ => Err(format!(
            "the {column} {:?} is not yes or no, true or false, or 1 or 0",
            cell.chars().take(40).collect::<String>()
        )),
    }
}

/// A cell may span lines, but one whose later line reads as a row, phone and all, has swallowed that row.
fn swallows_rows(cell: &str, layout: &Layout) -> bool {
    cell.split(['\r', '\n']).skip(1).any(|line| {
        let cells: Vec<_> = line.split(char::from(layout.delimiter)).collect();
        cells.len() >= layout.header.len()
            && layout.header.len() > 1
            && layout
                .phones
                .iter()
                .filter_map(|column| cells.get(*column))
                .any(|cell| typed_phone::as_written(cell).is_some())
    })
}
