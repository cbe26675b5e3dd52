//! What one item, or several merged, tells about one wamid.

use chrono::{DateTime, Utc};

use crate::delivery_status::DeliveryStatus;
use crate::item::Arrival;
use crate::party::Key;
use crate::send::Tag;
use crate::time::{Time, earliest};

#[derive(Clone, Debug)]
pub struct MessageItem {
    pub wamid: String,
    pub party: Option<Key>,
    pub phone_number_id: Option<String>,
    pub group_id: Option<String>,
    pub occurred_at: Time,
    pub content: Option<Content>,
    pub delivery: Delivery,
}

#[derive(Clone, Debug)]
pub struct Content {
    pub rank: Rank,
    /// Of the payload. Breaks ties between copies of equal rank.
    pub digest: i64,
    pub direction: Direction,
    pub kind: String,
    pub body: Option<String>,
    pub reply_to: Option<String>,
    pub media: Vec<Media>,
    pub payload: String,
    /// It came while another party held the thread.
    pub is_standby: bool,
}

/// Which copy of a message's content wins. The numbers are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    HistoryPlaceholder = 10,
    LivePlaceholder = 20,
    History = 30,
    /// Live, but dated in the future.
    Misdated = 35,
    Live = 40,
    Recorded = 50,
    /// The content was removed on request, so no other copy may bring it back.
    RedactedHistory = 55,
    Redacted = 60,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Inbound,
    Outbound,
}

#[derive(Clone, Debug)]
pub struct Media {
    pub id: String,
    pub mime_type: Option<String>,
    pub filename: Option<String>,
    pub sha256: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Delivery {
    pub status: Option<DeliveryStatus>,
    /// In the order of [`DeliveryStatus::ALL`]. History gives a status with no time.
    pub times: [Option<Time>; 5],
    pub pricing: Option<String>,
    pub errors: Option<Errors>,
    pub callback_data: Option<String>,
    /// Set on a status of a message that Bustia itself sent.
    pub send: Option<Tag>,
}

impl Delivery {
    pub fn send_id(&self) -> Option<&str> {
        self.send.as_ref().map(|tag| tag.send_id.as_str())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Errors {
    pub json: String,
    pub first_code: Option<i32>,
    pub first_reason: String,
}

impl Content {
    pub fn is_live(&self) -> bool {
        !matches!(self.rank, Rank::History | Rank::HistoryPlaceholder | Rank::RedactedHistory)
    }

    pub fn amends_another(&self) -> bool {
        matches!(self.kind.as_str(), "edit" | "revoke" | "reaction")
    }
}

impl Direction {
    pub fn name(self) -> &'static str {
        match self {
            Self::Inbound => "inbound",
            Self::Outbound => "outbound",
        }
    }
}

impl Delivery {
    pub fn reached(status: DeliveryStatus, at: Time) -> Self {
        let times = DeliveryStatus::ALL.map(|candidate| (candidate == status).then_some(at));
        Self { status: Some(status), times, ..Self::default() }
    }
}

/// All that one batch says about one wamid. `upsert_messages.sql` applies the same rules to the stored
/// row, and the test `merging` holds the two equal.
pub struct Merged<'a> {
    /// The copy whose content wins; with no content, the earliest.
    pub best: &'a MessageItem,
    pub stream_seq: Option<i64>,
    /// Of the first copy.
    pub received_at: DateTime<Utc>,
    pub party: Option<&'a Key>,
    pub phone_number_id: Option<&'a str>,
    pub group_id: Option<&'a str>,
    pub is_live: bool,
    pub is_standby: bool,
    pub status: Option<DeliveryStatus>,
    pub times: [Option<Time>; 5],
    /// Where the stream holds the status behind each of those times.
    sequences: [Option<i64>; 5],
    pub pricing: Option<&'a str>,
    pub errors: Option<&'a Errors>,
    pub callback_data: Option<&'a str>,
}

impl<'a> Merged<'a> {
    pub fn new(message: &'a MessageItem, Arrival { stream_seq, received_at }: Arrival) -> Self {
        Self {
            best: message,
            stream_seq,
            received_at,
            party: message.party.as_ref(),
            phone_number_id: message.phone_number_id.as_deref(),
            group_id: message.group_id.as_deref(),
            is_live: message.content.as_ref().is_some_and(Content::is_live),
            is_standby: message.content.as_ref().is_some_and(|content| content.is_standby),
            status: message.delivery.status,
            times: message.delivery.times,
            sequences: message.delivery.times.map(|time| time.and(stream_seq)),
            pricing: message.delivery.pricing.as_deref(),
            errors: message.delivery.errors.as_ref(),
            callback_data: message.delivery.callback_data.as_deref(),
        }
    }

    pub fn merge(&mut self, other: Self) {
        let precedence = |message: &MessageItem| {
            let content = message.content.as_ref().map(|content| (content.rank, content.digest));
            (content, std::cmp::Reverse(message.occurred_at))
        };
        if precedence(other.best) > precedence(self.best) {
            (self.best, self.stream_seq) = (other.best, other.stream_seq);
        }
        self.received_at = self.received_at.min(other.received_at);
        self.party = self.party.max(other.party);
        self.phone_number_id = self.phone_number_id.max(other.phone_number_id);
        self.group_id = self.group_id.max(other.group_id);
        self.is_live |= other.is_live;
        self.is_standby |= other.is_standby;
        self.status = self.status.into_iter().chain(other.status).reduce(DeliveryStatus::then);
        for (time, other) in self.times.iter_mut().zip(other.times) {
            *time = earliest(*time, other);
        }
        for (sequence, other) in self.sequences.iter_mut().zip(other.sequences) {
            *sequence = earliest(*sequence, other);
        }
        self.pricing = self.pricing.max(other.pricing);
        self.errors = self.errors.max(other.errors);
        self.callback_data = self.callback_data.max(other.callback_data);
    }

    pub fn wamid(&self) -> &'a str {
        &self.best.wamid
    }

    pub fn content(&self) -> Option<&'a Content> {
        self.best.content.as_ref()
    }

    pub fn sequence_of(&self, status: DeliveryStatus) -> Option<i64> {
        self.sequences.get(status as usize).copied().flatten()
    }

    pub fn time_of(&self, status: DeliveryStatus) -> Option<Time> {
        self.times.get(status as usize).copied().flatten()
    }
}
