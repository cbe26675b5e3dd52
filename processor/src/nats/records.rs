//! Two records that must outlive any one database, in a small stream beside the webhooks: which database
//! the stream serves, and which webhooks erasures and retention took out of it.

use async_nats::jetstream::context::PublishErrorKind;
use async_nats::jetstream::message::PublishMessage;
use async_nats::jetstream::stream::{Config, Stream};
use bustia_rules::sequences::{self, Sequences};
use bustia_shared::roll_call::DatabaseId;
use futures_util::{StreamExt, TryStreamExt};
use serde::{Deserialize, Serialize};

use super::{Broker, identity, none_if_missing};
use async_nats::jetstream::stream::DiscardPolicy;

pub const PURPOSE: &str = "records";
const OWNER: &str = "records.database";
const SHREDDED: &str = "records.shredded";
/// Room for about half a million erasures.
const MAX_BYTES: i64 = 128 << 20;

/// NATS deletes one at a time. These few hide the round trips, and leave it free to take webhooks.
const SHREDDED_AT_ONCE: usize = 8;

pub struct Owner {
    pub database: DatabaseId,
    revision: u64,
}

/// Kept for ever: add fields, but never change one.
#[derive(Deserialize, Serialize)]
struct Shredded {
    stream: String,
    sequences: Vec<Sequences>,
}

impl Broker {
    /// None until a processor has run.
    pub async fn owner(&self) -> anyhow::Result<Option<Owner>> {
        let Some(records) = self.find_side_stream(PURPOSE).await? else { return Ok(None) };
        let last =
            none_if_missing(records.get_last_raw_message_by_subject(&self.namespace.subject(OWNER)).await)?;
        last.map(|last| {
            Ok(Owner { database: serde_json::from_slice(&last.payload)?, revision: last.sequence })
        })
        .transpose()
    }

    /// False if somebody else has changed the record since `read`.
    pub async fn set_owner(&self, database: &DatabaseId, read: Option<&Owner>) -> anyhow::Result<bool> {
        self.ensure_records().await?;
        let revision = read.map_or(0, |owner| owner.revision);
        self.publish_if_last(OWNER, revision, serde_json::to_vec(database)?).await
    }

    /// Publishes only if the subject's last message is still the one at `revision`, and says whether it did.
    pub async fn publish_if_last(
        &self,
        subject: &str,
        revision: u64,
        payload: Vec<u8>,
    ) -> anyhow::Result<bool> {
        let message =
            PublishMessage::build().expected_last_subject_sequence(revision).payload(payload.into());
        match self.jetstream.send_publish(self.namespace.subject(subject), message).await?.await {
            Ok(_) => Ok(true),
            Err(error) if error.kind() == PublishErrorKind::WrongLastSequence => Ok(false),
            Err(error) => Err(error.into()),
        }
    }

    /// Comes before webhooks are removed on purpose, or a restored database would take them for lost.
    pub async fn note_removed(&self, stream: &str, sequences: Vec<Sequences>) -> anyhow::Result<()> {
        self.ensure_records().await?;
        let record = serde_json::to_vec(&Shredded { stream: stream.into(), sequences })?;
        Ok(self.jetstream.publish(self.namespace.subject(SHREDDED), record.into()).await?.await.map(drop)?)
    }

    async fn ensure_records(&self) -> anyhow::Result<Stream> {
        self.side_stream(
            PURPOSE,
            Config { max_bytes: MAX_BYTES, discard: DiscardPolicy::New, ..Config::default() },
        )
        .await
    }

    /// Overwrites webhooks on disk.
    pub async fn shred(&self, stream: &Stream, to_erase: &[i64]) -> anyhow::Result<()> {
        if to_erase.is_empty() {
            return Ok(());
        }
        self.note_removed(&identity(stream), sequences::runs(to_erase.iter().copied())).await?;

        let delete = async |sequence: u64| {
            if let Err(error) = stream.delete_message(sequence).await
                && none_if_missing(stream.get_raw_message(sequence).await)?.is_some()
            {
                anyhow::bail!("cannot delete webhook {sequence} from the stream: {error}");
            }
            Ok(())
        };
        let deletes: Vec<_> = to_erase.iter().map(|sequence| delete(sequence.unsigned_abs())).collect();
        futures_util::stream::iter(deletes).buffer_unordered(SHREDDED_AT_ONCE).try_collect().await
    }

    /// Those that were removed on purpose, sorted by start.
    pub async fn shredded(&self, stream: &Stream) -> anyhow::Result<Vec<Sequences>> {
        let Some(records) = self.find_side_stream(PURPOSE).await? else { return Ok(Vec::new()) };
        let (subject, mut all, mut next) = (self.namespace.subject(SHREDDED), Vec::new(), 1);
        while let Some(message) =
            none_if_missing(records.get_first_raw_message_by_subject(&subject, next).await)?
        {
            let record: Shredded = serde_json::from_slice(&message.payload)?;
            if record.stream == identity(stream) {
                all.extend(record.sequences);
            }
            next = message.sequence + 1;
        }
        all.sort_by_key(|range| range.start);
        Ok(all)
    }
}
