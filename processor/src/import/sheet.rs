//! Finds the header row, and with it the delimiter and the columns.

use anyhow::{Context, bail};
use csv::StringRecord;

const DELIMITERS: [u8; 4] = *b",;\t|";
/// How far down a title may push the header.
const HEADER_WITHIN: usize = 50;
const USUAL_PHONES: [&str; 2] = ["phone", "phone_number"];

#[derive(clap::Args, Debug)]
pub struct Headers {
    /// The header of a phone column; repeat it for several [default: phone, else phone_number]
    #[arg(long, value_name = "HEADER")]
    phone_column: Vec<String>,
    /// The header of a name column; repeat it for a name in parts [default: name, else full_name]
    #[arg(long, value_name = "HEADER")]
    name_column: Vec<String>,
    /// The header of the column with your CRM's id [default: external_id, else id]
    #[arg(long, value_name = "HEADER")]
    id_column: Option<String>,
    /// The header of the status column [default: status]
    #[arg(long, value_name = "HEADER")]
    status_column: Option<String>,
    /// The header of a column that gives each row's region [default: region]
    #[arg(long, value_name = "HEADER")]
    region_column: Option<String>,
    /// The header of a column that says yes for those who opted out [default: marketing_opt_out, else opt_out]
    #[arg(long, value_name = "HEADER")]
    opt_out_column: Option<String>,
}

pub struct Layout {
    pub delimiter: u8,
    /// Records up to and including the header.
    pub records_to_skip: usize,
    pub width: usize,
    pub phones: Vec<usize>,
    pub names: Vec<usize>,
    pub id: Option<usize>,
    pub status: Option<usize>,
    pub region: Option<usize>,
    pub is_region_named: bool,
    /// If so, a column called region is something smaller.
    pub has_country_column: bool,
    pub opt_out: Option<usize>,
}

pub fn records(text: &str, delimiter: u8) -> impl Iterator<Item = csv::Result<StringRecord>> {
    let mut builder = csv::ReaderBuilder::new();
    builder.delimiter(delimiter).has_headers(false).flexible(true).trim(csv::Trim::All);
    builder.from_reader(text.as_bytes()).into_records()
}

pub fn layout(text: &str, headers: &Headers) -> anyhow::Result<Layout> {
    let phone_header = headers.phone_column.first().map_or(USUAL_PHONES[0], String::as_str);
    let sought = if headers.phone_column.is_empty() { USUAL_PHONES.to_vec() } else { vec![phone_header] };
    let candidates = DELIMITERS.into_iter().rev().filter_map(|delimiter| {
        let mut top = records(text, delimiter).take(HEADER_WITHIN).flatten().enumerate();
        top.find(|(_, record)| sought.iter().any(|name| !positions(record, name).is_empty()))
            .map(|(index, record)| (delimiter, index, record))
    });
    let (delimiter, index, header) = candidates.max_by_key(|(.., record)| record.len()).with_context(|| {
        format!("no header named {phone_header:?} in the first {HEADER_WITHIN} rows; name the phone's column with --phone-column")
    })?;

    let find = |name: &str| match positions(&header, name).as_slice() {
        [_, _, ..] => bail!("more than one column is named {name:?}"),
        found => Ok(found.first().copied()),
    };
    let column = |given: &Option<String>, usual: &[&str]| match given {
        Some(name) => find(name)?.map(Some).with_context(|| format!("no column is named {name:?}")),
        None => usual.iter().find_map(|name| find(name).transpose()).transpose(),
    };
    let columns = |given: &[String], usual: &[&str]| match given {
        [] => column(&None, usual).map(Vec::from_iter),
        _ => given.iter().filter_map(|name| column(&Some(name.clone()), &[]).transpose()).collect(),
    };
    Ok(Layout {
        delimiter,
        records_to_skip: index + 1,
        width: header.len(),
        phones: columns(&headers.phone_column, &USUAL_PHONES)?,
        names: columns(&headers.name_column, &["name", "full_name"])?,
        is_region_named: headers.region_column.is_some(),
        has_country_column: ["cc", "country"].iter().any(|name| !positions(&header, name).is_empty()),
        id: column(&headers.id_column, &["external_id", "id"])?,
        status: column(&headers.status_column, &["status"])?,
        region: column(&headers.region_column, &["region"])?,
        opt_out: column(&headers.opt_out_column, &["marketing_opt_out", "opt_out"])?,
    })
}

/// Letter case, spacing and punctuation do not count: `External ID` is `external_id`.
fn positions(header: &StringRecord, name: &str) -> Vec<usize> {
    let plain = |text: &str| {
        text.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect::<String>()
    };
    let name = plain(name);
    header.iter().enumerate().filter(|(_, cell)| plain(cell) == name).map(|(position, _)| position).collect()
}
