//! The copy of the erasure log that is kept in NATS, in a stream that never expires.

use async_nats::jetstream::stream::{Config, Stream};
use bustia_rules::erasure::Erasure;
use chrono::{DateTime, Utc};

use super::{Broker, first_from};

pub const PURPOSE: &str = "erasures";

pub struct ErasureLog(Stream);

/// It differs after any change to the log, a restore included.
#[derive(Clone, Copy, PartialEq)]
pub struct LogEnd {
    pub sequence: u64,
    written_at: DateTime<Utc>,
}

impl Broker {
    /// None if nobody was ever erased.
    pub async fn erasure_log(&self) -> anyhow::Result<Option<ErasureLog>> {
        Ok(self.find_side_stream(PURPOSE).await?.map(ErasureLog))
    }

    pub async fn log_erasure(&self, erasure: &Erasure) -> anyhow::Result<()> {
        self.side_stream(PURPOSE, Config::default()).await?;
        let subject = self.namespace.subject("erasures.v1");
        self.jetstream.publish(subject, serde_json::to_vec(erasure)?.into()).await?.await?;
        Ok(())
    }
}

impl ErasureLog {
    pub fn end(&self) -> LogEnd {
        let state = &self.0.cached_info().state;
        LogEnd { sequence: state.last_sequence, written_at: state.last_timestamp }
    }

    /// The first entry at or after `sequence`, and where the log ended with it.
    pub async fn first_from(&self, sequence: u64) -> anyhow::Result<Option<(Erasure, LogEnd)>> {
        let Some(message) = first_from(&self.0, sequence).await? else { return Ok(None) };
        let end = LogEnd { sequence: message.sequence, written_at: message.time };
        Ok(Some((serde_json::from_slice(&message.payload)?, end)))
    }
}
