//! Ships what nobody else has, such as an edit in SQL, takes a snapshot when one is due, and keeps the database's
//! address on record.

use std::time::Duration;

use super::gate::OutboundGate;
use super::ownership;
use super::snapshot::{self, Reason};
use crate::jobs::{Job, Next};

pub struct Shipper<'a>(pub &'a OutboundGate);

impl Job for Shipper<'_> {
    const NAME: &'static str = "journal";

    fn may_run(&self) -> bool {
        self.0.owns_stream()
    }

    async fn turn(&mut self) -> anyhow::Result<Next> {
        self.0.journal.ship().await?;
        Ok(Next::WhileBusy(Duration::from_millis(250)))
    }
}

pub struct Snapshots<'a>(pub &'a OutboundGate);

impl Job for Snapshots<'_> {
    const NAME: &'static str = "snapshot";

    fn may_run(&self) -> bool {
        self.0.owns_stream()
    }

    async fn turn(&mut self) -> anyhow::Result<Next> {
        if self.0.open().await?.as_ref().is_some_and(snapshot::is_due) {
            snapshot::take(&self.0.journal, Reason::Due).await?;
        }
        Ok(Next::WhileBusy(Duration::from_secs(1)))
    }
}

pub struct RecordAddress<'a>(pub &'a OutboundGate);

impl Job for RecordAddress<'_> {
    const NAME: &'static str = "address";

    fn may_run(&self) -> bool {
        self.0.owns_stream()
    }

    async fn turn(&mut self) -> anyhow::Result<Next> {
        ownership::record_address(&self.0.journal).await?;
        Ok(Next::WhileBusy(Duration::from_secs(10)))
    }
}
