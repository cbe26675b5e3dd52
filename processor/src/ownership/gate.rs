//! Nothing leaves a database unless the stream serves it and it has every erasure. A restored one holds
//! work about people who were erased since, and a staging copy holds production's.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::ingest::screen::erasures;
use crate::nats::erasure_log::LogEnd;
use crate::nats::{self, Nats};
use crate::postgres::Conn;
use crate::postgres::migrations;

pub struct OutboundGate {
    nats: Nats,
    owns_stream: AtomicBool,
    /// The id of the log's last entry, and where the log then ended.
    latest: Mutex<Option<(LogEnd, String)>>,
}

impl OutboundGate {
    pub fn new(nats: Nats) -> Self {
        Self { nats, owns_stream: false.into(), latest: Mutex::default() }
    }

    pub fn set_owns_stream(&self, owns_stream: bool) {
        self.owns_stream.store(owns_stream, Ordering::Relaxed);
    }

    pub fn owns_stream(&self) -> bool {
        self.owns_stream.load(Ordering::Relaxed)
    }

    /// Asked of NATS each time, since a restore need not break any connection. A backup that has the latest
    /// erasure has the earlier ones.
    pub async fn check(&self, conn: &Conn) -> anyhow::Result<()> {
        anyhow::ensure!(self.owns_stream(), "the stream does not serve this database");
        anyhow::ensure!(!migrations::is_ahead(conn).await?, migrations::TOO_OLD);
        let Some(log) = nats::in_time(self.nats.broker().await?.erasure_log()).await? else {
            return Ok(());
        };
        let known =
            self.latest.lock().ok().and_then(|latest| latest.clone()).filter(|(end, _)| *end == log.end());
        let id = match known {
            Some((_, id)) => id,
            None => {
                let Some((erasure, _)) = log.first_from(log.end().sequence).await? else { return Ok(()) };
                if let Ok(mut latest) = self.latest.lock() {
                    *latest = Some((log.end(), erasure.id.clone()));
                }
                erasure.id
            }
        };
        anyhow::ensure!(erasures::has(conn, &id).await?, "an erasure has yet to be applied to this database");
        Ok(())
    }
}
