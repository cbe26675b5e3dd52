//! One unparsed item, with the context that it needs to be read, or to be parked and retried.

use bustia_rules::digest::Digest;
use bustia_rules::item::{DeadLetter, Item, Record};
use bustia_rules::party::Key;
use bustia_rules::phone::Phone;
use bustia_rules::time::Time;
use serde_json::{Value, json};

use crate::contacts::Contacts;
use crate::json::Lenient;
use crate::mentions;

/// Far more than any real id has, and few enough for an index.
const MAX_ACCOUNT_CHARS: usize = 64;

pub struct Change {
    pub account_id: Option<String>,
    /// The entry's time, else the time of receipt.
    pub sent_at: Time,
    pub field: String,
    pub metadata: Value,
    pub contacts: Contacts,
    /// Whose items it holds, each as a contact. Only found where something stands beside those items.
    pub people: Vec<Value>,
}

pub struct Part<'a> {
    pub change: &'a Change,
    pub list: List<'a>,
    pub raw: &'a str,
}

#[derive(Clone, Copy)]
pub enum List<'a> {
    Messages,
    Echoes,
    /// A message of a history thread, with the thread's `id` and `context`.
    Thread(&'a Value),
    Statuses,
    Preferences,
    AddressBook,
    /// `errors`, or a member that this version does not know.
    Other(&'a str),
    /// The value of a field that is kept whole.
    WholeValue,
    Misshapen(&'static str),
}

impl Change {
    pub fn blank(sent_at: Time) -> Self {
        Self {
            account_id: None,
            sent_at,
            field: String::new(),
            metadata: Value::Null,
            contacts: Contacts::default(),
            people: Vec::new(),
        }
    }

    pub fn part<'a>(&'a self, list: List<'a>, raw: &'a str) -> Part<'a> {
        Part { change: self, list, raw }
    }

    pub fn holds_items(&self) -> bool {
        let fields = [
            "messages",
            "standby",
            "history",
            "smb_message_echoes",
            "user_preferences",
            "smb_app_state_sync",
        ];
        fields.contains(&self.field.as_str())
    }

    pub fn phone_number_id(&self) -> Option<String> {
        self.metadata.text("phone_number_id")
    }

    pub fn business_phone(&self) -> Option<Phone> {
        Phone::parse(&self.metadata.text("display_phone_number")?)
    }

    pub fn business_key(&self) -> Option<Key> {
        self.business_phone().as_ref().map(Key::phone)
    }

    /// Says which account told the item's links. The business's own number is nobody, so what the item tells
    /// about that is dropped.
    pub fn sign(&self, item: &mut Item) {
        if item.sightings.is_empty() {
            return;
        }
        let business = self.business_key();
        item.sightings.retain(|sighting| sighting.keys().all(|key| Some(key) != business.as_ref()));
        for link in item.sightings.iter_mut().flat_map(|sighting| &mut sighting.links) {
            link.account = self.account_id.iter().flat_map(|id| id.chars()).take(MAX_ACCOUNT_CHARS).collect();
        }
    }
}

impl List<'_> {
    /// Such as a summary of the conversation. Errors are about the account.
    pub fn is_beside_items(&self) -> bool {
        matches!(self, Self::Other(name) if *name != "errors")
    }

    pub fn name(&self) -> Option<&str> {
        match self {
            Self::Messages => Some("messages"),
            Self::Echoes => Some("message_echoes"),
            Self::Thread(_) => Some("history"),
            Self::Statuses => Some("statuses"),
            Self::Preferences => Some("user_preferences"),
            Self::AddressBook => Some("state_sync"),
            Self::Other(name) => Some(name),
            Self::WholeValue | Self::Misshapen(_) => None,
        }
    }
}

impl Part<'_> {
    /// With its members sorted, since digests of its text are stored. Any crate in the build could turn on
    /// serde_json's `preserve_order`, which would otherwise change them all.
    pub fn json(&self) -> serde_json::Result<Value> {
        let mut json: Value = serde_json::from_str(self.raw)?;
        json.sort_all_objects();
        Ok(json)
    }

    /// The same however the item is spaced, grouped or dated by a retry.
    pub fn digest(&self, canonical_json: &str) -> Digest {
        let Change { account_id, field, .. } = self.change;
        let number = self.change.phone_number_id();
        let context =
            [account_id.as_deref(), number.as_deref(), Some(field), self.list.name(), Some(canonical_json)];
        Digest::of(&context.map(|part| part.unwrap_or_default().as_bytes()))
    }

    pub fn dead_letter(&self, reason: &str) -> Item {
        let json = self.json().ok();
        let digest = self.digest(json.as_ref().map(Value::to_string).as_deref().unwrap_or(self.raw));
        let at = json.and_then(|json| json.time("timestamp")).unwrap_or(self.change.sent_at);
        let raw = webhook_of(&[self.as_entry()]);
        let keys = mentions::find(&raw);
        Item {
            keys,
            ..Item::new(at, Record::DeadLetter(DeadLetter { digest, reason: reason.into(), raw: raw.into() }))
        }
    }

    /// An entry that holds only this item. Built as text, because the item may be too deep to parse.
    pub fn as_entry(&self) -> String {
        let Self { change, list, raw } = self;
        let contacts =
            if list.is_beside_items() { json!(change.people) } else { json!(change.contacts.named_in(raw)) };
        let with_context = |items: String| {
            format!(
                r#"{{"metadata":{},"contacts":{contacts},{}:[{items}]}}"#,
                change.metadata,
                json!(list.name())
            )
        };
        let of_field = |value: &str| format!(r#"{{"field":{},"value":{value}}}"#, json!(change.field));
        let only_change = match list {
            List::Misshapen(_) => (*raw).to_owned(),
            List::WholeValue => of_field(raw),
            List::Thread(thread) => of_field(&with_context(format!(
                r#"{{"threads":[{{"id":{},"context":{},"messages":[{raw}]}}]}}"#,
                thread.at("id"),
                thread.at("context")
            ))),
            _ => of_field(&with_context((*raw).to_owned())),
        };

        format!(
            r#"{{"id":{},"time":{},"changes":[{only_change}]}}"#,
            json!(change.account_id),
            change.sent_at.0
        )
    }
}

pub fn webhook_of(entries: &[String]) -> String {
    format!(r#"{{"object":"whatsapp_business_account","entry":[{}]}}"#, entries.join(","))
}
