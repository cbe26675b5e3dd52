//! Settings that every command shares. Those of one job stand beside that job.

use std::time::Duration;

use bustia_rules::stop_words::{StopWords, USUAL_STARTS, USUAL_STOPS};
use bustia_shared::logging::LogSettings;
use bustia_shared::nats::NatsSettings;
use bustia_shared::ops::OpsSettings;
use bustia_shared::secret_setting;
use bustia_shared::stream::parse_age;

use crate::archive::Archive;
use crate::files::Storage;
use crate::graph::settings::GraphSettings;
use crate::ingest::Mode;
use crate::journal::Journal;
use crate::journal::archive::JournalArchive;
use crate::nats::Nats;
use crate::postgres::connect::Database;
use crate::postgres::setup::Setup;

secret_setting!(
    DatabaseUrl,
    "database-url",
    "DATABASE_URL",
    "postgres://user:password@host/database[?sslmode=...&sslrootcert=...]"
);
secret_setting!(
    ErasureKey,
    "erasure-key",
    "BUSTIA_ERASURE_KEY",
    "Optional: keeps the key of erasure hashes out of the database and the stream"
);

#[derive(clap::Args, Clone, Debug)]
#[command(next_help_heading = "Settings")]
pub struct Settings {
    #[command(flatten)]
    pub database_url: DatabaseUrl,
    #[command(flatten)]
    pub nats: NatsSettings,
    /// Apply pending migrations at start; with false, run `migrate` yourself
    #[arg(long, env = "BUSTIA_AUTO_MIGRATE", default_value_t = true, action = clap::ArgAction::Set, global = true)]
    #[arg(value_parser = clap::builder::BoolishValueParser::new())]
    pub auto_migrate: bool,
    /// Purge messages and their media once they are this old, such as 365d; off when unset
    #[arg(long, env = "BUSTIA_RETENTION", value_parser = parse_retention, global = true)]
    pub retention: Option<Duration>,
    /// Where media is kept: a folder, or s3://bucket/prefix with the usual AWS_* variables
    #[arg(long, env = "BUSTIA_MEDIA_STORE", global = true)]
    pub media_store: Option<String>,
    /// Keep every webhook and the journal here as well: a folder, or s3://bucket/prefix; off when unset
    #[arg(long, env = "BUSTIA_ARCHIVE", global = true)]
    pub archive: Option<String>,

    /// A message or a button that is just one of these, comma-separated, opts its sender out of marketing
    #[arg(long, env = "BUSTIA_STOP_WORDS", value_delimiter = ',', default_value = USUAL_STOPS, hide_default_value = true, global = true)]
    pub stop_words: Vec<String>,

    /// A message that is just one of these, comma-separated, opts its sender in again
    #[arg(long, env = "BUSTIA_START_WORDS", value_delimiter = ',', default_value = USUAL_STARTS, hide_default_value = true, global = true)]
    pub start_words: Vec<String>,
    #[command(flatten)]
    pub erasure_key: ErasureKey,
    #[command(flatten)]
    pub graph: GraphSettings,
    #[command(flatten)]
    pub ops: OpsSettings,
    #[command(flatten)]
    pub log: LogSettings,
}

/// None of these connects to anything.
impl Settings {
    pub fn database(&self) -> anyhow::Result<Database> {
        Database::new(&self.database_url.required()?)
    }

    pub fn nats(&self) -> anyhow::Result<Nats> {
        Nats::new(&self.nats)
    }

    pub fn storage(&self) -> anyhow::Result<Option<Storage>> {
        open_if_set("BUSTIA_MEDIA_STORE", self.media_store.as_deref())
    }

    pub fn archive(&self) -> anyhow::Result<Option<Archive>> {
        let storage = open_if_set("BUSTIA_ARCHIVE", self.archive.as_deref())?;
        Ok(storage.map(|storage| Archive::new(storage, &self.nats.namespace)))
    }

    pub fn journal_archive(&self) -> anyhow::Result<Option<JournalArchive>> {
        let storage = open_if_set("BUSTIA_ARCHIVE", self.archive.as_deref())?;
        Ok(storage.map(|storage| JournalArchive::new(storage, &self.nats.namespace)))
    }

    pub fn journal(&self) -> anyhow::Result<Journal> {
        Ok(Journal::new(self.database()?, Nats::unchecked(&self.nats), self.journal_archive()?))
    }

    pub fn setup(&self) -> Setup {
        Setup {
            namespace: self.nats.namespace.clone(),
            auto_migrate: self.auto_migrate,
            retention: self.retention,
        }
    }

    pub fn quiet_mode(&self) -> anyhow::Result<Mode> {
        let app_secrets = self.graph.app_secrets().unwrap_or_default();
        Ok(Mode::quiet(
            self.erasure_key.optional()?,
            app_secrets,
            StopWords::new(&self.stop_words, &self.start_words),
        ))
    }
}

/// A purge cannot be undone, and nobody means to keep messages for minutes.
fn parse_retention(text: &str) -> Result<Duration, String> {
    let period = parse_age(text).map_err(|cause| cause.to_string())?;
    if period < Duration::from_hours(24) {
        return Err("it must be a day or more; m means minutes, so write six months as 180d".into());
    }
    Ok(period)
}

fn open_if_set(setting: &str, place: Option<&str>) -> anyhow::Result<Option<Storage>> {
    place.filter(|place| !place.is_empty()).map(|place| Storage::open(setting, place)).transpose()
}
