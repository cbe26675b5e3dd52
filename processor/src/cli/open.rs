//! How a command gets its connection to the database.

use crate::journal::Unshipped;
use crate::postgres::connect::Purpose;
use crate::postgres::{Conn, End};
use crate::settings::Settings;

/// For a command that decides things. It fails if the database is behind its log.
pub async fn to_write(settings: &Settings, purpose: Purpose, end: End) -> anyhow::Result<Conn> {
    let conn = as_it_is(settings, purpose, end).await?;
    if end == End::Commit {
        match settings.journal()?.admit().await {
            // A copy may be changed at will, since none of that reaches the log.
            Ok(_) | Err(Unshipped::TurnedAway(_)) => {}
            Err(error) => return Err(error.into()),
        }
    }
    Ok(conn)
}

/// For a command that reads or tidies what is there.
pub async fn to_inspect(settings: &Settings) -> anyhow::Result<Conn> {
    as_it_is(settings, Purpose::Command, End::RollBack).await
}

/// A dry run migrates nothing.
pub async fn as_it_is(settings: &Settings, purpose: Purpose, end: End) -> anyhow::Result<Conn> {
    let database = settings.database()?;
    database.check_server().await?;
    match end {
        End::Commit => settings.setup().prepare(&database).await?,
        End::RollBack => _ = settings.setup().verify(&*database.pooled().await?).await?,
    }
    database.connect(purpose).await
}
