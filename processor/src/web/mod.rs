//! What the handlers of the API and the console share. Each feature has its own routes.

pub mod deadline;
pub mod paging;
pub mod problem;
pub mod request;
pub mod scope;

use crate::archive::Archive;
use crate::files::Storage;
use crate::graph::Graph;
use crate::ingest::Mode;
use crate::nats::Nats;
use crate::postgres::connect::Database;
use crate::postgres::migrations;
use crate::postgres::{Conn, End, locks, transaction};
use crate::privacy::routes::Turns;
use crate::settings::Settings;

pub struct State {
    pub database: Database,
    pub nats: Nats,
    pub storage: Option<Storage>,
    pub archive: Option<Archive>,
    /// None if sending is off.
    pub graph: Option<Graph>,
    pub quiet: Mode,
    pub privacy: Turns,
}

impl State {
    pub fn new(settings: &Settings, database: Database, nats: Nats) -> anyhow::Result<Self> {
        let quiet = settings.quiet_mode()?;
        Ok(Self {
            privacy: Turns::new(&database, &quiet),
            database,
            nats,
            storage: settings.storage()?,
            archive: settings.archive()?,
            graph: Graph::with_token(&settings.graph)?,
            quiet,
        })
    }

    /// One transaction. While a CRM has the lead locked it is tried again, holding nothing in between.
    pub async fn write<T>(&self, work: impl AsyncFn(&Conn) -> anyhow::Result<T>) -> anyhow::Result<T> {
        anyhow::ensure!(!migrations::is_ahead(&*self.database.pooled().await?).await?, migrations::TOO_OLD);
        let attempt = async || transaction(&mut *self.database.pooled().await?, End::Commit, &work).await;
        locks::until_free(locks::REQUEST_PATIENCE, attempt).await
    }
}
