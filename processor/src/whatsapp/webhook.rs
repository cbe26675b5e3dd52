//! One body as Meta sent it, and the items in it.

use bytes::Bytes;
use chrono::{DateTime, Utc};

use crate::domain::item::Item;

pub struct Webhook {
    pub stream_seq: Option<i64>,
    pub received_at: DateTime<Utc>,
    pub body: Bytes,
    pub items: Vec<Item>,
}

impl Webhook {
    pub fn parse(body: Bytes, stream_seq: Option<i64>, received_at: DateTime<Utc>) -> Self {
        let mut items = super::parse(&body, received_at.into());
        items.iter_mut().for_each(|item| item.stream_seq = stream_seq);
        items.shrink_to_fit();
        Self { stream_seq, received_at, body, items }
    }
}
