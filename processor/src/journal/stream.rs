//! The journal's stream in NATS. An entry can be larger than a message may be, so it is stored in numbered parts.

use async_nats::jetstream::context::PublishErrorKind;
use async_nats::jetstream::message::{PublishMessage, StreamMessage};
use async_nats::jetstream::stream::{Config, DiscardPolicy, Stream};
use bytes::Bytes;
use chrono::{DateTime, SubsecRound, Utc};
use serde::{Deserialize, Serialize};

use super::entry::Marks;
use super::shipping::reaching;
use crate::nats::{self, Broker, JOURNAL};

const SUBJECT: &str = "journal.v1";
const PART_HEADER: &str = "Bustia-Part";
pub const PART_BYTES: usize = 512 * 1024;
/// NATS reserves a stream's limit on disk, so it starts small and is raised as the snapshots grow.
const FIRST_LIMIT: i64 = 32 << 20;
/// NATS keeps a stream in files of at most this size, and frees the disk a whole file at a time.
const LARGEST_FILE: usize = 8 << 20;

#[derive(Deserialize, Serialize)]
struct Part {
    at: DateTime<Utc>,
    /// From 1. Filler has 0.
    number: usize,
    of: usize,
    begins_snapshot: bool,
}

/// An entry as it is stored.
pub struct Stored {
    pub at: DateTime<Utc>,
    pub begins_snapshot: bool,
    pub bytes: Vec<u8>,
}

/// Reads the entries that are later than a given one, up to where the stream ended when it was opened.
pub struct Reader {
    stream: Stream,
    after: Option<DateTime<Utc>>,
    /// The last message that was read.
    pub seq: i64,
    /// The latest entry that was seen, wanted or not.
    pub latest: Option<DateTime<Utc>>,
}

impl Broker {
    pub async fn journal(&self) -> anyhow::Result<Stream> {
        if let Some(stream) = self.find_side_stream(JOURNAL).await? {
            return Ok(stream);
        }
        self.side_stream(
            JOURNAL,
            Config { max_bytes: FIRST_LIMIT, discard: DiscardPolicy::New, ..Config::default() },
        )
        .await
    }

    /// Keeps the journal under half of its limit, with `coming` more bytes. If NATS refuses, the other half is still there.
    pub async fn make_room(&self, journal: &Stream, coming: usize) {
        let info = journal.cached_info();
        let wanted = 2 * (info.state.bytes + coming as u64).cast_signed();
        if info.config.max_bytes < wanted {
            let raised = Config { max_bytes: wanted + wanted / 2, ..info.config.clone() };
            let raising = async { Ok(self.jetstream.update_stream(raised).await?) };
            if let Err(error) = reaching(raising).await {
                tracing::warn!("cannot raise the journal's size limit: {error}");
            }
        }
    }

    /// Returns the sequence of its last part; or None if the stream does not end at `seq`, because somebody else has
    /// written to it, or because it was lost or restored.
    pub async fn append(
        &self,
        mut seq: i64,
        at: DateTime<Utc>,
        marks: Marks,
        entry: Bytes,
    ) -> anyhow::Result<Option<i64>> {
        let of = entry.len().div_ceil(PART_BYTES);
        for (piece, number) in entry.chunks(PART_BYTES).zip(1..) {
            let part = Part { at, number, of, begins_snapshot: marks.begins_snapshot };
            let Some(next) = self.publish_part(seq, &part, entry.slice_ref(piece)).await? else {
                return Ok(None);
            };
            seq = next;
        }
        Ok(Some(seq))
    }

    /// Fills a whole file, so that what follows shares none with what came before. Purging that then takes it off the
    /// disk, and does not only hide it.
    pub async fn start_new_file(&self, mut seq: i64, at: DateTime<Utc>) -> anyhow::Result<Option<i64>> {
        self.make_room(&self.journal().await?, LARGEST_FILE).await;
        let (filler, part) =
            (Bytes::from(vec![0; PART_BYTES]), Part { at, number: 0, of: 0, begins_snapshot: false });
        for _ in 0..=LARGEST_FILE / PART_BYTES {
            let Some(next) = self.publish_part(seq, &part, filler.clone()).await? else { return Ok(None) };
            seq = next;
        }
        Ok(Some(seq))
    }

    async fn publish_part(&self, seq: i64, part: &Part, piece: Bytes) -> anyhow::Result<Option<i64>> {
        let message =
            PublishMessage::build().header(PART_HEADER, serde_json::to_string(part)?).payload(piece);
        let message = message.expected_last_sequence(seq.unsigned_abs());
        match self.jetstream.send_publish(self.namespace.subject(SUBJECT), message).await?.await {
            Ok(ack) => Ok(Some(ack.sequence.cast_signed())),
            Err(error)
                if matches!(
                    error.kind(),
                    PublishErrorKind::WrongLastSequence | PublishErrorKind::StreamNotFound
                ) =>
            {
                Ok(None)
            }
            Err(error) => Err(error.into()),
        }
    }
}

impl Reader {
    /// `seq` is where the entry `after` was last seen to end. If it is not there, reading starts from the beginning.
    pub async fn open(stream: &Stream, after: Option<DateTime<Utc>>, seq: i64) -> anyhow::Result<Self> {
        let mut reader = Self { stream: stream.clone(), after, seq: 0, latest: None };
        let found = nats::first_from(stream, seq.unsigned_abs())
            .await?
            .filter(|found| found.sequence == seq.unsigned_abs());
        if found
            .as_ref()
            .and_then(part_of)
            .is_some_and(|part| Some(part.at) == after && part.number == part.of)
        {
            (reader.seq, reader.latest) = (seq, after);
        }
        Ok(reader)
    }

    /// The parts of an entry that its writer never finished are passed over. A message that is no part at all is
    /// given as it is, so that decoding it fails.
    pub async fn next(&mut self) -> anyhow::Result<Option<Stored>> {
        let (end, mut bytes) = (nats::end_of(&self.stream), Vec::new());
        while self.seq + 1 < end
            && let Some(message) = nats::first_from(&self.stream, self.seq.unsigned_abs() + 1).await?
            && message.sequence < end.unsigned_abs()
        {
            self.seq = message.sequence.cast_signed();
            let whole = Part { at: message.time.trunc_subsecs(6), number: 1, of: 1, begins_snapshot: false };
            let part = part_of(&message).unwrap_or(whole);
            if part.number <= 1 {
                bytes.clear();
            }
            bytes.extend_from_slice(&message.payload);
            if part.number == part.of && part.of > 0 {
                self.latest = self.latest.max(Some(part.at));
                if Some(part.at) > self.after {
                    return Ok(Some(Stored { at: part.at, begins_snapshot: part.begins_snapshot, bytes }));
                }
            }
        }
        self.seq = end - 1;
        Ok(None)
    }
}

fn part_of(message: &StreamMessage) -> Option<Part> {
    serde_json::from_str(message.headers.get(PART_HEADER)?.as_str()).ok()
}
