//! The journal: what was decided here, which no webhook can give again. With the stream of webhooks it makes up the
//! log, from which `history/catch_up/` brings any database up to date.
//!
//! A trigger notes each decided row as a fact, in the transaction that writes it. [`Journal::ship`] then moves the facts
//! to NATS. Whatever leaves Bustia waits for that: the API's answer, an ack, an event, or a call to Meta.

pub mod alarms;
pub mod archive;
pub mod entry;
pub mod facts;
pub mod gate;
pub mod job;
pub mod ownership;
mod shared_run;
mod shipping;
pub mod snapshot;
pub mod state;
pub mod stream;
pub mod tables;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use self::archive::JournalArchive;
use self::ownership::TurnedAway;
use self::shared_run::SharedRun;
use self::shipping::Errand;
use self::state::State;
use crate::nats::Nats;
use crate::postgres::connect::Database;
use crate::postgres::{in_order, migrations};

#[derive(Clone)]
pub struct Journal {
    pub database: Database,
    pub nats: Nats,
    pub archive: Option<JournalArchive>,
    admitting: SharedRun,
    shipping: SharedRun,
    has_met_rival: Arc<AtomicBool>,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum Unshipped {
    /// The facts stay in the database, and follow later.
    #[error("cannot reach the journal: {0}")]
    NatsDown(String),
    #[error(transparent)]
    TurnedAway(#[from] TurnedAway),
    #[error(
        "the database is behind its log, as after a restore; a processor, or `take-over`, brings it up to date"
    )]
    Behind,
    #[error("{0}")]
    Failed(String),
}

impl Journal {
    pub fn new(database: Database, nats: Nats, archive: Option<JournalArchive>) -> Self {
        Self {
            database,
            nats,
            archive,
            admitting: SharedRun::default(),
            shipping: SharedRun::default(),
            has_met_rival: Arc::default(),
        }
    }

    /// Comes before a decision. One that is made on a database which has lost others could undo them.
    pub async fn admit(&self) -> Result<State, Unshipped> {
        let journal = self.clone();
        let state = self.admitting.of(async move { journal.state().await }).await?;
        if state.has_journal {
            return Ok(state);
        }
        match self.compare().await {
            // It is new or was just upgraded, so it has had nothing to lose.
            Err(Unshipped::NatsDown(_)) if !state.has_met_a_journal => Ok(state),
            compared => compared,
        }
    }

    /// Ships every fact that was committed before this call.
    pub async fn ship(&self) -> Result<State, Unshipped> {
        let journal = self.clone();
        self.shipping.of(async move { journal.ship_all().await }).await
    }

    /// Asks NATS whether the log still serves this database, and whether either has lost entries.
    pub async fn compare(&self) -> Result<State, Unshipped> {
        let (journal, conn) = (self.clone(), self.database.pooled().await?);
        if let Some(state) = self.state_if_in_step(&conn).await? {
            return Ok(state);
        }
        let comparing = tokio::spawn(async move { journal.run(&conn, Errand::Compare).await });
        Ok(comparing.await.map_err(anyhow::Error::from)??.state)
    }

    pub async fn state(&self) -> Result<State, Unshipped> {
        let conn = self.database.pooled().await?;
        match in_order!(state::read(&conn), migrations::is_ahead(&conn))? {
            (_, true) => Err(Unshipped::Failed(migrations::TOO_OLD.into())),
            (state, false) => Ok(state),
        }
    }

    async fn ship_all(&self) -> Result<State, Unshipped> {
        let state = self.state().await?;
        if state.has_journal && !state.has_facts {
            return Ok(state);
        }
        let conn = self.database.pooled().await?;
        loop {
            let shipped = self.run(&conn, Errand::Ship).await?;
            if !shipped.has_more {
                return Ok(shipped.state);
            }
        }
    }
}

impl From<anyhow::Error> for Unshipped {
    fn from(error: anyhow::Error) -> Self {
        Self::Failed(format!("{error:#}"))
    }
}

impl From<diesel::result::Error> for Unshipped {
    fn from(error: diesel::result::Error) -> Self {
        Self::Failed(error.to_string())
    }
}
