//! The unit of ingest: one thing to store, and what it tells about people.

use chrono::{DateTime, TimeDelta, Utc};

use crate::delivery_status::DeliveryStatus;
use crate::digest::Digest;
use crate::message::MessageItem;
use crate::party::Key;
use crate::sighting::Sighting;
use crate::time::Time;

#[derive(Clone, Debug)]
pub struct Item {
    pub at: Time,
    pub arrival: Arrival,
    /// Its place among the entries of its body, from 0. One entry can make two items.
    pub place: usize,
    /// Every identity that it names, so that erasures can be honoured.
    pub keys: Vec<Key>,
    pub sightings: Vec<Sighting>,
    pub record: Record,
    /// Set if Meta sent a `field`, `type` or `status` that this version does not know.
    pub unknown: Option<&'static str>,
}

/// How an item came, which unlike the rest is not the same for a redelivery.
#[derive(Clone, Copy, Debug)]
pub struct Arrival {
    pub stream_seq: Option<i64>,
    /// The receipt of its body, and a microsecond more for each item before it, so that this alone orders them.
    pub received_at: DateTime<Utc>,
}

#[derive(Clone, Debug)]
#[expect(clippy::large_enum_variant, reason = "nearly every record is a message")]
pub enum Record {
    Message(MessageItem),
    MemberStatus(MemberStatus),
    Notice(Notice),
    DeadLetter(DeadLetter),
    /// A CRM's word that a person exists. The sightings say it all.
    Nothing,
}

#[derive(Clone, Debug)]
pub struct MemberStatus {
    pub wamid: String,
    pub member: Key,
    pub status: DeliveryStatus,
    pub payload: String,
}

#[derive(Clone, Debug)]
pub struct Notice {
    pub digest: Digest,
    pub field: String,
    pub kind: Option<String>,
    pub about_account: bool,
    pub account_id: Option<String>,
    pub phone_number_id: Option<String>,
    pub payload: String,
}

/// A stored notice about the account, its numbers or its templates.
#[derive(diesel::Queryable)]
pub struct AccountNotice {
    pub id: i64,
    pub field: String,
    pub kind: Option<String>,
    pub account_id: Option<String>,
    pub last_seen_at: DateTime<Utc>,
    pub payload: serde_json::Value,
}

#[derive(Clone, Debug)]
pub struct DeadLetter {
    pub digest: Digest,
    pub reason: String,
    pub raw: Vec<u8>,
}

impl Item {
    pub fn new(at: Time, record: Record) -> Self {
        Self {
            at,
            arrival: Arrival { stream_seq: None, received_at: at.utc() },
            place: 0,
            keys: Vec::new(),
            sightings: Vec::new(),
            record,
            unknown: None,
        }
    }

    /// That of its whole body, without the microseconds for its place.
    pub fn arrival_of_body(&self) -> Arrival {
        let received_at = self.arrival.received_at - TimeDelta::microseconds(self.place as i64);
        Arrival { received_at, ..self.arrival }
    }

    /// What names this item for ever, whatever time a retry gives it.
    pub fn own_name(&self) -> Option<&[u8]> {
        match &self.record {
            Record::Message(message) => Some(message.wamid.as_bytes()),
            Record::Notice(Notice { digest, .. }) | Record::DeadLetter(DeadLetter { digest, .. }) => {
                Some(&digest.0)
            }
            Record::MemberStatus(_) | Record::Nothing => None,
        }
    }
}
