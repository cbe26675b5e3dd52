//! `export`

use std::fs::OpenOptions;
use std::io::{BufWriter, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use anyhow::Context;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::open;
use super::whom::Whom;
use crate::config::Settings;
use crate::privacy::subject;

#[derive(clap::Args, Debug)]
pub struct Options {
    #[command(flatten)]
    whom: Whom,
    /// Write to this file, readable by its owner alone, and not to standard output
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
}

pub async fn run(options: &Options, settings: &Settings) -> anyhow::Result<bool> {
    let storage = settings.storage()?;
    let conn = open::to_inspect(settings).await?;
    let mut held = subject::find(&conn, &options.whom.name()).await?.export(&conn).await?;
    anyhow::ensure!(held.values().any(|rows| !rows.is_empty()), "nothing is held on this person");
    let media = held.remove("media").unwrap_or_default();
    let is_stored = |row: &Value| row.get("state").is_some_and(|state| state == "stored");
    anyhow::ensure!(
        storage.is_some() || !media.iter().any(is_stored),
        "this person has media: set BUSTIA_MEDIA_STORE to include it"
    );

    let mut out: BufWriter<Box<dyn Write>> = BufWriter::new(match &options.output {
        None => Box::new(std::io::stdout()),
        Some(path) => {
            let file = OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(path);
            Box::new(file.with_context(|| format!("cannot write {}", path.display()))?)
        }
    });
    write!(out, "{{\n\"exported_at\": {}", json!(chrono::Utc::now()))?;
    for (name, rows) in &held {
        write!(out, ",\n\"{name}\": {:#}", json!(rows))?;
    }
    // Written piece by piece, so that only one file is in memory at a time.
    write!(out, ",\n\"media\": [")?;
    for (index, mut row) in media.into_iter().enumerate() {
        let path = row.get("path").and_then(Value::as_str).filter(|_| is_stored(&row)).map(str::to_owned);
        if let (Some(storage), Some(path), Some(members)) = (&storage, path, row.as_object_mut()) {
            let file = storage
                .get(&path)
                .await?
                .with_context(|| format!("{path} is missing from BUSTIA_MEDIA_STORE"))?;
            members.insert("content_base64".into(), BASE64_STANDARD.encode(file.bytes().await?).into());
        }
        write!(out, "{}{row:#}", if index == 0 { "" } else { ",\n" })?;
    }
    writeln!(out, "]\n}}")?;
    out.flush()?;
    Ok(true)
}
