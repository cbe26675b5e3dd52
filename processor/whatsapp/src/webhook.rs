//! One body as Meta sent it, and the items in it.

use bustia_rules::item::{Arrival, Item};
use bytes::Bytes;
use chrono::{DateTime, TimeDelta, Utc};

#[derive(Clone)]
pub struct Webhook {
    pub stream_seq: Option<i64>,
    pub received_at: DateTime<Utc>,
    pub body: Bytes,
    /// Meta's `X-Hub-Signature-256`, if it was read from the stream.
    pub signature: Option<String>,
    /// It is what is left of an earlier webhook, which has been forwarded already.
    pub is_rewritten: bool,
    pub items: Vec<Item>,
}

impl Webhook {
    pub fn parse(body: Bytes, stream_seq: Option<i64>, received_at: DateTime<Utc>) -> Self {
        Self::unparsed(body, stream_seq, received_at).with_items()
    }

    pub fn unparsed(body: Bytes, stream_seq: Option<i64>, received_at: DateTime<Utc>) -> Self {
        Self { stream_seq, received_at, body, signature: None, is_rewritten: false, items: Vec::new() }
    }

    pub fn with_items(self) -> Self {
        let mut items = crate::parse(&self.body, self.received_at.into());
        for item in &mut items {
            let received_at = self.received_at + TimeDelta::microseconds(item.place as i64);
            item.arrival = Arrival { stream_seq: self.stream_seq, received_at };
        }
        items.shrink_to_fit();
        Self { items, ..self }
    }
}
