//! `Nats-Msg-Id`: the wamid, qualified wherever the wamid alone would drop data.
//!
//! Sent, delivered and read share a wamid, so do a placeholder and its content, and one body can
//! hold many items. This peek is all the parsing that the gateway does.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};

const MAX_ID_BYTES: usize = 512;

pub fn dedup_id(body: &[u8]) -> String {
    // As text, it is checked for UTF-8 once, and not member by member.
    let envelope: Envelope =
        serde_json::from_str(str::from_utf8(body).unwrap_or_default()).unwrap_or_default();
    if let Some(wamid) = envelope.lone_message() {
        return wamid;
    }
    let hash = hex::encode(Sha256::digest(body));
    match envelope.first_wamid() {
        Some(wamid) => format!("{wamid}:{hash}"),
        None => hash,
    }
}

#[derive(Default, Deserialize)]
struct Envelope<'a> {
    #[serde(borrow)]
    entry: Vec<Entry<'a>>,
}

#[derive(Deserialize)]
struct Entry<'a> {
    #[serde(borrow, default)]
    changes: Vec<Change<'a>>,
}

#[derive(Deserialize)]
struct Change<'a> {
    #[serde(borrow, default)]
    field: Cow<'a, str>,
    #[serde(borrow, default)]
    value: Members<'a>,
}

type Members<'a> = BTreeMap<&'a str, &'a RawValue>;

impl Envelope<'_> {
    /// The wamid of a body whose only item is one message with content and no errors.
    fn lone_message(&self) -> Option<String> {
        let [Entry { changes }] = self.entry.as_slice() else { return None };
        let [Change { field, value }] = changes.as_slice() else { return None };
        let holds_nothing_else =
            value.keys().all(|key| ["messaging_product", "metadata", "contacts", "messages"].contains(key));
        let [message]: [Members; 1] = member(value, "messages")?;
        let kind: &str = member(&message, "type")?;
        let is_placeholder = matches!(kind, "unsupported" | "unknown" | "media_placeholder");
        let has_content = !is_placeholder && member::<Option<IgnoredAny>>(&message, kind).flatten().is_some();
        let stands_alone = field == "messages" && holds_nothing_else && !message.contains_key("errors");
        member(&message, "id").filter(|id: &String| stands_alone && has_content && is_header_safe(id))
    }

    fn first_wamid(&self) -> Option<String> {
        #[derive(Deserialize)]
        struct Item {
            id: Option<String>,
        }
        let first_in = |value: &Members| {
            let lists = ["messages", "statuses", "message_echoes"].into_iter();
            lists.filter_map(|list| member::<Vec<Item>>(value, list)).flatten().find_map(|item| item.id)
        };
        let mut values = self.entry.iter().flat_map(|entry| &entry.changes).map(|change| &change.value);
        values
            .find_map(|value| first_in(value).or_else(|| first_in(&member(value, "standby")?)))
            .filter(|id| is_header_safe(id))
    }
}

fn member<'a, T: Deserialize<'a>>(members: &Members<'a>, name: &str) -> Option<T> {
    serde_json::from_str(members.get(name)?.get()).ok()
}

fn is_header_safe(id: &str) -> bool {
    (1..=MAX_ID_BYTES).contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_graphic())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// The id, with the body's hash written as `#`.
    fn id_of(field: &str, value: Value) -> String {
        let body = json!({"entry": [{"changes": [{"field": field, "value": value}]}]}).to_string();
        dedup_id(body.as_bytes()).replace(&hex::encode(Sha256::digest(&body)), "#")
    }

    fn text(id: &str) -> Value {
        json!({"id": id, "type": "text", "text": {"body": "hola"}})
    }

    #[test]
    fn a_lone_message_is_known_by_its_wamid() {
        assert_eq!(id_of("messages", json!({"contacts": [], "messages": [text("wamid.A")]})), "wamid.A");
    }

    #[test]
    fn whatever_can_share_a_wamid_is_qualified() {
        let status = json!({"id": "wamid.A", "status": "sent"});
        for (field, value) in [
            ("messages", json!({"statuses": [status]})),
            ("messages", json!({"messages": [text("wamid.A"), text("wamid.B")]})),
            ("messages", json!({"messages": [text("wamid.A")], "statuses": [status]})),
            ("messages", json!({"messages": [text("wamid.A")], "errors": [{"code": 1}]})),
            ("messages", json!({"messages": [{"id": "wamid.A", "type": "unsupported", "unsupported": {}}]})),
            ("messages", json!({"messages": [{"id": "wamid.A", "type": "text", "text": {}, "errors": []}]})),
            ("messages", json!({"messages": [{"id": "wamid.A", "type": "interactive"}]})),
            ("history", json!({"messages": [text("wamid.A")]})),
            ("standby", json!({"standby": {"messages": [text("wamid.A")]}})),
        ] {
            assert_eq!(id_of(field, value.clone()), "wamid.A:#", "{value}");
        }
    }

    #[test]
    fn the_hash_stands_alone_without_a_header_safe_wamid() {
        for id in ["", "a\r\nNats-Rollup: all", "é", &"w".repeat(600)] {
            assert_eq!(id_of("messages", json!({"messages": [text(id)]})), "#");
        }
        assert_eq!(dedup_id(b"not json"), hex::encode(Sha256::digest(b"not json")));
    }
}
