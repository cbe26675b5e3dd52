//! Finds the header row, and with it the delimiter and the columns.

use anyhow::{Context, bail};
use csv::StringRecord;

const DELIMITERS: [u8; 4] = *b",;\t|";
/// How far down a title may push the header.
const HEADER_WITHIN: usize = 50;

/// As HubSpot, Zoho, Salesforce and Shopify name their columns. Every column for a phone is used, the likeliest
/// to have WhatsApp first. Of each other kind the first that is there is used.
const PHONES: &[&str] = &[
    "whatsapp",
    "whatsapp_phone_number",
    "mobile",
    "mobile_phone",
    "mobile_phone_number",
    "phone",
    "phone_number",
];
const IDS: &[&str] = &["external_id", "id", "record_id", "contact_id", "lead_id", "customer_id"];
const NAMES: &[&str] = &["name", "full_name", "contact_name", "lead_name"];
const NAME_PARTS: &[&str] = &["first_name", "middle_name", "last_name"];
const STATUSES: &[&str] = &["status", "lead_status"];
const COUNTRIES: &[&str] =
    &["country", "country_region", "mailing_country", "default_address_country_code", "cc"];
const OPT_OUTS: &[&str] = &["marketing_opt_out", "opt_out", "whatsapp_opt_out"];

#[derive(clap::Args, Debug)]
pub struct Headers {
    /// The header of a phone column; repeat it for several [default: mobile, phone and their like]
    #[arg(long, value_name = "HEADER")]
    phone_column: Vec<String>,
    /// The header of a name column; repeat it for a name in parts [default: name, else first and last name]
    #[arg(long, value_name = "HEADER")]
    name_column: Vec<String>,
    /// The header of the column with your CRM's id [default: id, Record ID and their like]
    #[arg(long, value_name = "HEADER")]
    id_column: Option<String>,
    /// The header of the status column [default: status]
    #[arg(long, value_name = "HEADER")]
    status_column: Option<String>,
    /// The header of a column that gives each row's region [default: region, else country]
    #[arg(long, value_name = "HEADER")]
    region_column: Option<String>,
    /// The header of a column that says yes for those who opted out [default: marketing_opt_out, else opt_out]
    #[arg(long, value_name = "HEADER")]
    opt_out_column: Option<String>,
    /// The header of a column that says yes for those who accept marketing; a no there is an opt-out
    #[arg(long, value_name = "HEADER")]
    opt_in_column: Option<String>,
}

pub struct Layout {
    pub delimiter: u8,
    /// Records up to and including the header.
    pub records_to_skip: usize,
    pub header: StringRecord,
    pub phones: Vec<usize>,
    pub names: Vec<usize>,
    pub id: Option<usize>,
    pub status: Option<usize>,
    pub region: Option<usize>,
    pub is_region_named: bool,
    /// If there is one, a column called region is something smaller.
    pub country: Option<usize>,
    pub opt_out: Option<usize>,
    pub opt_in: Option<usize>,
}

impl Layout {
    pub fn unused_columns(&self) -> Vec<String> {
        let single = [self.id, self.status, self.region, self.opt_out, self.opt_in];
        let used: Vec<_> = self.phones.iter().chain(&self.names).chain(single.iter().flatten()).collect();
        let unused = self
            .header
            .iter()
            .enumerate()
            .filter(|(column, name)| !used.contains(&column) && !name.is_empty());
        unused.map(|(_, name)| name.to_owned()).collect()
    }
}

pub fn records<R: std::io::Read>(text: R, delimiter: u8) -> csv::StringRecordsIntoIter<R> {
    let mut builder = csv::ReaderBuilder::new();
    builder.delimiter(delimiter).has_headers(false).flexible(true).trim(csv::Trim::All);
    builder.from_reader(text).into_records()
}

pub fn layout(text: &str, headers: &Headers) -> anyhow::Result<Layout> {
    let phone_header = headers.phone_column.first().map_or("phone", String::as_str);
    let sought = if headers.phone_column.is_empty() { PHONES.to_vec() } else { vec![phone_header] };
    let candidates = DELIMITERS.into_iter().rev().filter_map(|delimiter| {
        let mut top = records(text.as_bytes(), delimiter).take(HEADER_WITHIN).flatten().enumerate();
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
        [] => usual.iter().filter_map(|name| find(name).transpose()).collect::<anyhow::Result<Vec<_>>>(),
        _ => given.iter().filter_map(|name| column(&Some(name.clone()), &[]).transpose()).collect(),
    };
    let whole_name = if headers.name_column.is_empty() { column(&None, NAMES)? } else { None };
    Ok(Layout {
        delimiter,
        records_to_skip: index + 1,
        phones: columns(&headers.phone_column, PHONES)?,
        names: whole_name
            .map_or_else(|| columns(&headers.name_column, NAME_PARTS), |column| Ok(vec![column]))?,
        is_region_named: headers.region_column.is_some(),
        country: COUNTRIES.iter().find_map(|name| positions(&header, name).first().copied()),
        id: column(&headers.id_column, IDS)?,
        status: column(&headers.status_column, STATUSES)?,
        region: column(&headers.region_column, &["region"])?,
        opt_out: column(&headers.opt_out_column, OPT_OUTS)?,
        opt_in: column(&headers.opt_in_column, &[])?,
        header,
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
