//! Nothing leaves a database unless the log serves it, it has all of the log, and the journal has all that it decided.

use std::sync::atomic::{AtomicBool, Ordering};

use super::Journal;
use super::state::State;

pub struct OutboundGate {
    pub journal: Journal,
    owns_stream: AtomicBool,
}

impl OutboundGate {
    pub fn new(journal: Journal) -> Self {
        Self { journal, owns_stream: false.into() }
    }

    pub fn set_owns_stream(&self, owns_stream: bool) {
        self.owns_stream.store(owns_stream, Ordering::Relaxed);
    }

    pub fn owns_stream(&self) -> bool {
        self.owns_stream.load(Ordering::Relaxed)
    }

    /// Comes before work is taken from the database. None while it is catching up, or is not the log's.
    pub async fn open(&self) -> anyhow::Result<Option<State>> {
        if !self.owns_stream() {
            return Ok(None);
        }
        Ok(Some(self.journal.state().await?).filter(|state| state.has_journal && state.has_webhooks))
    }

    /// Comes after the work was taken, and before any of it is done.
    pub async fn pass(&self, opened: &State) -> anyhow::Result<()> {
        let shipped = self.journal.ship().await?;
        anyhow::ensure!(
            shipped.incarnation == opened.incarnation,
            "the database has restarted, and may have lost the claim"
        );
        Ok(())
    }
}
