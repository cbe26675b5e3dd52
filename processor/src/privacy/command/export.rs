//! `export`

use std::fs::OpenOptions;
use std::io::{BufWriter, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use anyhow::Context;

use super::person::PersonArgs;
use crate::cli::open;
use crate::cli::output::Output;
use crate::cli::phone::PhoneRegion;
use crate::privacy::export;
use crate::settings::Settings;

#[derive(clap::Args, Debug)]
pub struct Options {
    #[command(flatten)]
    whom: PersonArgs,
    #[command(flatten)]
    region: PhoneRegion,
    /// Write to this file, readable by its owner alone, and not to standard output
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
}

pub async fn run(options: &Options, settings: &Settings, output: Output) -> anyhow::Result<bool> {
    let storage = settings.storage()?;
    let conn = open::to_inspect(settings).await?;
    let name = options.whom.name(&conn, options.region).await?;
    let mut pieces = export::start(conn, &name, storage, None).await?;
    let first = pieces.recv().await.context("nothing is held on this person")??;

    let mut out: BufWriter<Box<dyn Write>> = BufWriter::new(match &options.output {
        None => (output.stdout)(),
        Some(path) => {
            let file = OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(path);
            Box::new(file.with_context(|| format!("cannot write {}", path.display()))?)
        }
    });
    out.write_all(first.as_bytes())?;
    while let Some(piece) = pieces.recv().await.transpose()? {
        out.write_all(piece.as_bytes())?;
    }
    out.flush()?;
    Ok(true)
}
