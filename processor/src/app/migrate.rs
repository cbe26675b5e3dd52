//! `migrate`

use serde_json::json;

use crate::cli::output::Output;
use crate::postgres::connect::Purpose;
use crate::postgres::migrations;
use crate::settings::Settings;

#[derive(clap::Args, Debug)]
pub struct Options {
    /// List what would be applied
    #[arg(long)]
    dry_run: bool,
}

pub async fn run(options: &Options, settings: &Settings, output: Output) -> anyhow::Result<bool> {
    let database = settings.database()?;
    database.check_server().await?;
    let (verb, names) = match options.dry_run {
        true => ("Would apply", migrations::pending(&database.connect(Purpose::Command).await?).await?),
        false => ("Applied", migrations::run(&database).await?),
    };
    output.show(&json!({"dry_run": options.dry_run, "migrations": names}), || match names.as_slice() {
        [] => "The schema is up to date.".into(),
        _ => names.iter().map(|name| format!("{verb} {name}\n")).collect(),
    })?;
    Ok(true)
}
