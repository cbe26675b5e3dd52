//! A message that the business sent, as an item. Meta's webhooks give only its statuses.

use bustia_rules::item::{Arrival, Item, Record};
use bustia_rules::message::{Content, Delivery, Direction, MessageItem, Rank};
use bustia_rules::party::Party;
use bustia_rules::profile::Trust;
use bustia_rules::sighting::Sighting;
use bustia_rules::time::Time;
use chrono::Utc;
use serde_json::Value;

use crate::content;

#[derive(Clone)]
pub struct Recorded {
    pub wamid: String,
    pub recipient: Party,
    /// In place of a recipient.
    pub group_id: Option<String>,
    /// In Meta's own JSON.
    pub content: Value,
    /// What it said, if the content does not tell, as for a template.
    pub text: Option<String>,
    pub phone_number_id: Option<String>,
    pub sent_at: Time,
}

impl Recorded {
    pub fn into_item(mut self) -> Item {
        // As in a webhook, so that the stored digest does not depend on the order of members.
        self.content.sort_all_objects();
        let read = content::read(&self.content, Direction::Outbound, false);
        let message = MessageItem {
            wamid: self.wamid,
            party: self.recipient.key(),
            phone_number_id: self.phone_number_id,
            group_id: self.group_id,
            occurred_at: self.sent_at,
            content: Some(Content { rank: Rank::Recorded, body: self.text.or(read.body), ..read }),
            delivery: Delivery {
                callback_data: content::callback_data(&self.content),
                ..Delivery::default()
            },
        };
        let mut item = Item {
            keys: self.recipient.keys().collect(),
            sightings: Vec::from_iter(Sighting::of(&self.recipient, self.sent_at, Trust::Typed)),
            arrival: Arrival { stream_seq: None, received_at: Utc::now() },
            ..Item::new(self.sent_at, Record::Message(message))
        };
        item.distrust_future(Time::now());
        item
    }
}
