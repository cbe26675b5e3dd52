//! The stub that stands in the log for a message whose content was removed, so that a rebuild makes its row again.

use bustia_rules::time::Time;
use serde_json::{Map, Value, json};

use crate::content;
use crate::json::Lenient;

const MARK: &str = "redacted_at";
/// They say who sent it to whom, and when.
const KEPT: [&str; 12] = [
    "id",
    "timestamp",
    "from",
    "from_user_id",
    "from_parent_user_id",
    "to",
    "to_user_id",
    "to_parent_user_id",
    "recipient_id",
    "group_id",
    "history_context",
    "context",
];

pub fn stub_of(message: &Value, at: Time) -> Value {
    let read = content::read(message, bustia_rules::message::Direction::Inbound, false);
    let kept = KEPT.iter().filter_map(|name| Some(((*name).to_owned(), message.get(name)?.clone())));
    let mut stub: Map<_, _> = kept.collect();
    // A standby echo names its recipient inside the request that it wraps.
    if let Some(to) = message.at("message").get("to") {
        stub.insert("to".into(), to.clone());
    }
    if read.amends_another() {
        stub.insert(
            read.kind.clone(),
            json!({"original_message_id": read.reply_to, "message_id": read.reply_to}),
        );
    }
    stub.extend([("type".into(), read.kind.into()), (MARK.into(), at.0.into())]);
    stub.into()
}

pub fn is_stub(message: &Value) -> bool {
    message.at(MARK).is_i64()
}
