//! One entry of the journal: gzipped JSON Lines, a header and then a line for each fact. It is the same in NATS and in
//! the archive. `docs/archive.md` documents the format, so add members but never change one.

use std::io::{BufRead, BufReader, BufWriter, Write};

use anyhow::Context;
use bustia_shared::roll_call::DatabaseId;
use chrono::{DateTime, Utc};
use flate2::Compression;
use flate2::bufread::GzDecoder;
use flate2::write::GzEncoder;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

const FORMAT: &str = "bustia-journal";
const VERSION: u32 = 1;

pub struct Entry {
    pub header: Header,
    pub facts: Vec<Fact>,
}

#[derive(Clone, Deserialize, Serialize)]
pub struct Header {
    format: String,
    version: u32,
    /// It names the entry, and is later than that of the one before.
    pub at: DateTime<Utc>,
    /// The entry before it. A reader that does not have that one has missed some.
    pub after: Option<DateTime<Utc>>,
    /// The last migration of the database that wrote it.
    pub schema: String,
    pub database: DatabaseId,
    #[serde(flatten)]
    pub marks: Marks,
}

/// The entries from one that begins a snapshot to one that ends it hold all that stands.
#[derive(Clone, Copy, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Marks {
    pub begins_snapshot: bool,
    pub ends_snapshot: bool,
}

#[derive(Deserialize, Serialize)]
pub struct Fact {
    /// None in a snapshot.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<FactId>,
    pub table: String,
    pub action: Action,
    pub rows: Box<RawValue>,
}

/// Its number in the database, and when it was made.
#[derive(Clone, Copy, Deserialize, Serialize)]
pub struct FactId(pub i64, pub DateTime<Utc>);

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Put,
    Delete,
    /// The first rows of a table in a snapshot. Any row that the snapshot does not put is gone.
    Replace,
}

impl Header {
    pub fn new(at: DateTime<Utc>, after: Option<DateTime<Utc>>, database: DatabaseId, marks: Marks) -> Self {
        let schema = crate::postgres::migrations::our_latest().to_owned();
        Self { format: FORMAT.into(), version: VERSION, at, after, schema, database, marks }
    }
}

impl Entry {
    pub fn encode(&self) -> anyhow::Result<Vec<u8>> {
        let mut lines = BufWriter::new(GzEncoder::new(Vec::new(), Compression::fast()));
        serde_json::to_writer(&mut lines, &self.header)?;
        for fact in &self.facts {
            lines.write_all(b"\n")?;
            serde_json::to_writer(&mut lines, fact)?;
        }
        lines.write_all(b"\n")?;
        Ok(lines.into_inner()?.finish()?)
    }

    /// Reads one entry from the start of `bytes`, and leaves the rest. Gzip's checksum shows any damage.
    pub fn decode(bytes: &mut &[u8]) -> anyhow::Result<Self> {
        let mut lines = BufReader::new(GzDecoder::new(bytes)).lines();
        let header: Header = serde_json::from_str(&lines.next().context("it is empty")??)?;
        anyhow::ensure!(
            header.format == FORMAT && header.version == VERSION,
            "it is not version {VERSION} of the format"
        );
        let facts = lines.map(|line| Ok(serde_json::from_str(&line?)?)).collect::<anyhow::Result<_>>()?;
        Ok(Self { header, facts })
    }
}
