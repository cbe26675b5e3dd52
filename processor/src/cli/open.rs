//! How a command gets its connection to the database.

use crate::postgres::connect::Purpose;
use crate::postgres::{Conn, End};
use crate::settings::Settings;

/// For a command that stores things. A dry run migrates nothing.
pub async fn to_write(settings: &Settings, purpose: Purpose, end: End) -> anyhow::Result<Conn> {
    let database = settings.database()?;
    database.check_server().await?;
    match end {
        End::Commit => settings.setup().prepare(&database).await?,
        End::RollBack => _ = settings.setup().verify(&*database.pooled().await?).await?,
    }
    database.connect(purpose).await
}

/// For a command that reads or tidies what is there.
pub async fn to_inspect(settings: &Settings) -> anyhow::Result<Conn> {
    to_write(settings, Purpose::Command, End::RollBack).await
}
