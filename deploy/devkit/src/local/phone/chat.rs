//! The conversation as the customer sees it.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::graph::Messaging;
use crate::meta::item::Item;
use crate::meta::person::{Person, now};

const PHONE: &str = "15550100199";
/// As on WhatsApp, unless a reply comes first.
const TYPING_LASTS: Duration = Duration::from_secs(25);

#[derive(Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
pub enum Action {
    /// `content` is what a webhook holds under the name of its type.
    Send {
        r#type: String,
        content: Value,
        reply_to: Option<String>,
        #[serde(default)]
        from_ad: bool,
    },
    Delete {
        wamid: String,
    },
}

#[derive(Serialize)]
struct Bubble {
    wamid: String,
    is_mine: bool,
    is_read: bool,
    is_deleted: bool,
    /// Meta's JSON.
    message: Value,
}

#[derive(Default)]
pub struct Chat {
    bubbles: Vec<Bubble>,
    typing_since: Option<Instant>,
    /// How many of the business's calls, and of the messages that Meta took, have been looked at.
    seen: (usize, usize),
}

impl Chat {
    pub fn shown(&self) -> Value {
        let is_typing = self.typing_since.is_some_and(|since| since.elapsed() < TYPING_LASTS);
        json!({"phone": PHONE, "bubbles": self.bubbles, "is_typing": is_typing})
    }

    pub fn item_for(&self, action: &Action) -> Item {
        let (customer, key) = (Person::phone(PHONE).named("Phone page"), rand::random::<u64>().to_string());
        match action {
            Action::Delete { wamid } => {
                customer.message(&key, now(), "revoke", json!({"original_message_id": wamid}))
            }
            Action::Send { r#type, content, reply_to, from_ad } => {
                let mut item = customer.message(&key, now(), r#type, content.clone());
                if let Some(wamid) = reply_to {
                    item = item.with("context", json!({"id": wamid}));
                }
                if *from_ad {
                    item = item.with(
                        "referral",
                        json!({"source_type": "ad", "source_id": "sample-ad", "ctwa_clid": key}),
                    );
                }
                item
            }
        }
    }

    /// Once the gateway has taken the item.
    pub fn note(&mut self, action: &Action, item: Item) {
        match action {
            Action::Send { .. } => self.add(item.wamid().into(), true, item.json),
            Action::Delete { wamid } => {
                self.bubbles.iter_mut().for_each(|bubble| bubble.is_deleted |= bubble.wamid == *wamid)
            }
        }
    }

    pub fn catch_up(&mut self, meta: &Messaging) {
        let is_to_me = |request: &Value| request["to"].as_str().is_some_and(|to| to.ends_with(PHONE));
        for taken in meta.taken.iter().skip(self.seen.1).filter(|taken| is_to_me(&taken.request)) {
            self.add(taken.wamid.clone(), false, taken.request.clone());
        }
        for request in
            meta.calls.iter().skip(self.seen.0).filter(|call| call.error.is_none()).map(|call| &call.request)
        {
            if is_to_me(request) {
                self.typing_since = None;
            } else if let Some(last_read) =
                self.bubbles.iter().position(|bubble| request["message_id"] == bubble.wamid)
            {
                self.bubbles[..=last_read].iter_mut().for_each(|bubble| bubble.is_read = true);
                self.typing_since = request.get("typing_indicator").map(|_| Instant::now());
            }
        }
        self.seen = (meta.calls.len(), meta.taken.len());
    }

    fn add(&mut self, wamid: String, is_mine: bool, message: Value) {
        self.bubbles.push(Bubble { wamid, is_mine, is_read: false, is_deleted: false, message });
    }
}
