//! `carry-over`

use bustia_shared::{bad_setting, secret_setting};

use crate::cli::open;
use crate::cli::output::{self, Output};
use crate::history::carry_over::{self, CarryOverReport, old_database};
use crate::postgres::connect::{Database, Purpose};
use crate::postgres::{End, connection_info};
use crate::settings::Settings;

secret_setting!(OldDatabaseUrl, "old-database-url", "BUSTIA_OLD_DATABASE_URL", "The database to read from");

#[derive(clap::Args, Debug)]
pub struct Options {
    #[command(flatten)]
    old: OldDatabaseUrl,
}

pub async fn run(options: &Options, settings: &Settings, output: Output) -> anyhow::Result<bool> {
    let (old_database, new_database) = (Database::new(&options.old.required()?)?, settings.database()?);
    let old = old_database.connect(Purpose::Command).await?;
    settings.setup().verify(&old).await?;
    let mut new = open::to_write(settings, Purpose::Command, End::Commit).await?;
    if connection_info::of(&old_database, &old)
        .await?
        .id
        .is_same_as(&connection_info::of(&new_database, &new).await?.id)
    {
        bad_setting!("both URLs name one database; DATABASE_URL must be the rebuilt one");
    }

    // Each lead is visited twice.
    let bar = output::progress(2 * old_database::count_leads(&old).await?.unsigned_abs(), "steps")?;
    let report = carry_over::run(&old, &mut new, &settings.quiet_mode()?, |count| bar.advance(count)).await?;
    drop(bar);
    output.show(&report, || {
        let CarryOverReport { leads, merged_leads, dropped_leads, recorded_messages, sends, media, destinations, tokens } = report;
        format!(
            "{leads} leads have their old ids; {merged_leads} are now merged into others, and {dropped_leads} were not rebuilt.\n\
             Carried over {recorded_messages} recorded messages, {sends} sends, {media} stored files, {destinations} destinations and {tokens} tokens."
        )
    })?;
    Ok(true)
}
