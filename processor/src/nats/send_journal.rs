//! The journal of calls to Meta, in a small stream beside the webhooks. It holds only ids, and is how a restored
//! database learns which sends may have gone.

use std::time::Duration;

use async_nats::jetstream::stream::{Config, Stream};
use serde::{Deserialize, Serialize};

use super::Broker;

pub const PURPOSE: &str = "sends";
const SUBJECT: &str = "sends.calls";
/// Longer than a send can stay queued.
const KEPT_FOR: Duration = Duration::from_secs(35 * 86_400);

/// Stored: add fields, but never change one.
#[derive(Deserialize, Serialize)]
pub struct Entry {
    /// Each is a send's id, and which of its calls is about to be made.
    pub calls: Vec<(String, i32)>,
}

impl Broker {
    pub async fn send_journal(&self) -> anyhow::Result<Stream> {
        if let Some(journal) = self.find_side_stream(PURPOSE).await? {
            return Ok(journal);
        }
        let description = Some(bustia_shared::stream::dated("Calls to Meta by Bustia"));
        self.side_stream(PURPOSE, Config { description, max_age: KEPT_FOR, ..Config::default() }).await
    }

    pub async fn log_calls(&self, entry: &Entry) -> anyhow::Result<()> {
        let ack = self
            .jetstream
            .publish(self.namespace.subject(SUBJECT), serde_json::to_vec(entry)?.into())
            .await?;
        Ok(ack.await.map(drop)?)
    }
}

/// The first entry at or after `sequence`, and the sequence after that.
pub async fn entry_from(journal: &Stream, sequence: i64) -> anyhow::Result<Option<(Entry, i64)>> {
    let Some(message) = super::first_from(journal, sequence.unsigned_abs()).await? else { return Ok(None) };
    Ok(Some((serde_json::from_slice(&message.payload)?, message.sequence.cast_signed() + 1)))
}
