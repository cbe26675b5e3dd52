//! `archive`

use anyhow::Context;
use bytesize::ByteSize;
use serde_json::json;

use crate::archive::archive_state::{self, ArchiveState};
use crate::cli::open;
use crate::cli::output::{self, Output};
use crate::elapsed::ago;
use crate::settings::Settings;

#[derive(clap::Subcommand, Debug)]
pub enum Command {
    /// Read every segment, and name those that are missing or damaged
    Verify,
    /// Once no processor has BUSTIA_ARCHIVE, let trimming and `erase` go on without it; its files stay
    Forget,
}

pub async fn run(command: &Command, settings: &Settings, output: Output) -> anyhow::Result<bool> {
    match command {
        Command::Verify => verify(settings, output).await,
        Command::Forget => {
            let was_known = archive_state::forget(&open::to_inspect(settings).await?).await?;
            let said = if was_known { "The archive is forgotten." } else { "There was no archive." };
            output.show(&json!({"forgotten": was_known}), || said.into())?;
            Ok(true)
        }
    }
}

async fn verify(settings: &Settings, output: Output) -> anyhow::Result<bool> {
    let unset = || bustia_shared::settings::BadSetting("BUSTIA_ARCHIVE is not set".into());
    let archive = settings.archive()?.ok_or_else(unset)?;
    let segments = archive.index().await?.segments;
    let (bar, mut webhooks, mut damage) =
        (output::progress(segments.len() as u64, "segments")?, 0, Vec::new());
    for listing in &segments {
        match archive.read(listing).await.with_context(|| listing.file_name())? {
            Ok(segment) => webhooks += segment.entries.len(),
            Err(found) => damage.push(found.to_string()),
        }
        bar.advance(1);
    }
    drop(bar);
    if let Some(journal) = &settings.journal_archive()? {
        damage.extend(journal.damage(&journal.files().await?).await?);
    }
    output.show(&json!({"segments": segments.len(), "webhooks": webhooks, "damage": damage}), || {
        format!("Read {webhooks} webhooks in {} segments.\n{}", segments.len(), damage.join("\n"))
    })?;
    Ok(damage.is_empty())
}

pub fn describe(archive: &ArchiveState) -> String {
    format!(
        "Archive: {} webhooks, {}; the oldest came {}; last up to date {}\n",
        archive.webhooks,
        ByteSize(archive.bytes.unsigned_abs()),
        ago(archive.first_at),
        ago(Some(archive.copied_at))
    )
}
