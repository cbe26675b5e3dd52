//! What the handlers of the API and the console share. Each feature has its own routes.

pub mod deadline;
pub mod paging;
mod privacy_queues;
pub mod problem;
pub mod query;
pub mod request;
pub mod scope;

use self::privacy_queues::PrivacyQueues;
use self::problem::Problem;
use crate::archive::Archive;
use crate::files::Storage;
use crate::graph::Graph;
use crate::ingest::Mode;
use crate::journal::Journal;
use crate::nats::Nats;
use crate::postgres::connect::Database;
use crate::postgres::{Conn, End, locks, transaction};
use crate::settings::Settings;

pub struct State {
    pub database: Database,
    pub nats: Nats,
    pub journal: Journal,
    pub storage: Option<Storage>,
    pub archive: Option<Archive>,
    /// None if sending is off.
    pub graph: Option<Graph>,
    pub quiet: Mode,
    pub privacy: PrivacyQueues,
}

impl State {
    pub fn new(settings: &Settings, journal: Journal) -> anyhow::Result<Self> {
        let quiet = settings.quiet_mode()?;
        Ok(Self {
            privacy: PrivacyQueues::default(),

            database: journal.database.clone(),
            nats: journal.nats.clone(),
            journal,
            storage: settings.storage()?,
            archive: settings.archive()?,
            graph: Graph::with_token(&settings.graph)?,
            quiet,
        })
    }

    pub fn graph(&self) -> Result<&Graph, Problem> {
        self.graph
            .as_ref()
            .ok_or(Problem::Conflict("sending is off: set WHATSAPP_GRAPH_TOKEN for serve and the processors"))
    }

    /// One transaction. While a CRM has the lead locked it is tried again, holding nothing in between.
    pub async fn write<T>(&self, work: impl AsyncFn(&Conn) -> anyhow::Result<T>) -> anyhow::Result<T> {
        let attempt = async || transaction(&mut *self.database.pooled().await?, End::Commit, &work).await;
        locks::until_free(locks::REQUEST_PATIENCE, attempt).await
    }
}
