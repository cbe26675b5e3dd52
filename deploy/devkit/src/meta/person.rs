//! A WhatsApp user, and the items that Meta sends about them. `key` tells their messages apart.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::item::{BUSINESS_PHONE, Item};

#[derive(Clone, Debug, Default)]
pub struct Person {
    pub phone: Option<String>,
    pub user_id: Option<String>,
    pub name: Option<String>,
}

pub fn now() -> i64 {
    chrono::Utc::now().timestamp()
}

impl Person {
    pub fn phone(phone: &str) -> Self {
        Self { phone: Some(phone.into()), ..Self::default() }
    }

    pub fn user(user_id: &str) -> Self {
        Self::default().with_user_id(user_id)
    }

    pub fn with_user_id(&self, user_id: &str) -> Self {
        Self { user_id: Some(user_id.into()), ..self.clone() }
    }

    pub fn named(&self, name: &str) -> Self {
        Self { name: Some(name.into()), ..self.clone() }
    }

    /// Laid out as Meta's are: it embeds the phone, else the user id.
    pub fn wamid(&self, key: &str) -> String {
        let (party, form) =
            self.phone.as_ref().map_or((self.user_id.as_ref(), 0x14), |phone| (Some(phone), 0x02));
        let (party, key) = (party.map_or("", String::as_str), hex::encode_upper(&Sha256::digest(key)[..10]));
        let parts: [&[u8]; 5] = [
            &[0x1c, 0x18, party.len() as u8],
            party.as_bytes(),
            &[0x15, form, 0, 0x12, 0x18, 20],
            key.as_bytes(),
            &[0],
        ];
        format!("wamid.{}", BASE64_STANDARD.encode(parts.concat()))
    }

    pub fn message(&self, key: &str, at: i64, kind: &str, content: Value) -> Item {
        let json = json!({"id": self.wamid(key), "timestamp": at.to_string(), "type": kind, kind: content});
        self.item("messages", "messages", self.identify(json, "from", "from_user_id"))
    }

    pub fn text(&self, key: &str, at: i64, body: &str) -> Item {
        self.message(key, at, "text", json!({"body": body}))
    }

    /// Stands in for a message whose content follows under the same wamid.
    pub fn placeholder(&self, key: &str, at: i64) -> Item {
        let errors = json!([{"code": 131_060, "title": "Not available yet"}]);
        self.message(key, at, "unsupported", Value::Null).without("unsupported").with("errors", errors)
    }

    pub fn edit(&self, key: &str, at: i64, target: &str, body: &str) -> Item {
        let message = json!({"type": "text", "text": {"body": body}});
        self.message(key, at, "edit", json!({"original_message_id": target, "message": message}))
    }

    pub fn moves_to(&self, key: &str, at: i64, new: &Self) -> Item {
        let system = json!({"type": "user_changed_number", "body": "The number changed", "previous_user_id": self.user_id});
        Item { contact: None, ..self.message(key, at, "system", new.identify(system, "wa_id", "user_id")) }
    }

    /// Of a message that was sent to them.
    pub fn status(&self, key: &str, at: i64, status: &str) -> Item {
        let mut json = json!({"id": self.wamid(key), "status": status, "timestamp": at.to_string()});
        match status {
            "failed" => json["errors"] = json!([{"code": 131_047, "title": "Re-engagement message"}]),
            "sent" | "delivered" => {
                json["pricing"] = json!({"billable": true, "pricing_model": "PMP", "type": "regular", "category": "marketing"})
            }
            _ => {}
        }
        self.item("messages", "statuses", self.identify(json, "recipient_id", "recipient_user_id"))
    }

    /// What staff sent them from the Business app.
    pub fn echo(&self, key: &str, at: i64, body: &str) -> Item {
        let json = json!({"id": self.wamid(key), "from": BUSINESS_PHONE, "timestamp": at.to_string(), "type": "text", "text": {"body": body}});
        self.item("smb_message_echoes", "message_echoes", self.identify(json, "to", "to_user_id"))
    }

    pub fn history(&self, messages: &[Item]) -> Item {
        let messages: Vec<_> = messages.iter().map(|message| &message.json).collect();
        let thread = json!({"id": self.phone, "context": self.identify(json!({}), "wa_id", "user_id"), "messages": messages});
        Item { contact: None, ..self.item("history", "history", json!({"threads": [thread]})) }
    }

    /// `choice` is `stop` or `resume`.
    pub fn preference(&self, at: i64, choice: &str) -> Item {
        let json = json!({"category": "marketing_messages", "value": choice, "timestamp": at});
        self.item("user_preferences", "user_preferences", self.identify(json, "wa_id", "user_id"))
    }

    fn item(&self, field: &'static str, list: &'static str, json: Value) -> Item {
        let profile = self.name.as_ref().map_or(json!({}), |name| json!({"profile": {"name": name}}));
        Item { field, list: Some(list), json, contact: Some(self.identify(profile, "wa_id", "user_id")) }
    }

    fn identify(&self, mut json: Value, phone_member: &str, user_member: &str) -> Value {
        for (member, id) in [(phone_member, &self.phone), (user_member, &self.user_id)] {
            if let Some(id) = id {
                json[member] = id.as_str().into();
            }
        }
        json
    }
}
