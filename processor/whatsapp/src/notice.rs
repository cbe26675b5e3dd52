//! Anything that is kept as JSON: account, template and call fields, errors, and what is unknown.

use bustia_rules::item::{Item, Notice, Record};
use serde_json::Value;

use crate::json::Lenient;
use crate::mentions;
use crate::part::{List, Part};

const ACCOUNT_FIELDS: [&str; 8] = [
    "account_",
    "business_",
    "phone_number_",
    "message_template_",
    "template_",
    "security",
    "partner_",
    "flows",
];
const OTHER_FIELDS: [&str; 4] = ["calls", "group_", "automatic_events", "payment_"];

pub fn read(part: &Part, json: &Value) -> Item {
    let field = &part.change.field;
    let is_among = |prefixes: &[&str]| prefixes.iter().any(|prefix| field.starts_with(prefix));
    let is_known = match part.list {
        List::WholeValue => is_among(&ACCOUNT_FIELDS) || is_among(&OTHER_FIELDS),
        List::Other(name) => name == "errors",
        _ => true,
    };
    let payload = json.to_string();
    let mut keys = mentions::find(&payload);
    // Whatever comes in a person's webhook is theirs.
    if part.list.is_beside_items() {
        keys.extend(mentions::find(&Value::from(part.change.people.clone()).to_string()));
    }
    let notice = Notice {
        digest: part.digest(&payload),
        field: field.clone(),
        kind: part.list.name().map(str::to_owned).or_else(|| json.text("event")),
        about_account: is_among(&ACCOUNT_FIELDS) || part.list.name() == Some("errors"),
        account_id: part.change.account_id.clone(),
        phone_number_id: part.change.phone_number_id(),
        payload,
    };
    let members = json.as_object().into_iter().flat_map(|object| object.values());
    let mut dated = [json].into_iter().chain(members.map(|member| member.get(0).unwrap_or(member)));
    let at = dated.find_map(|json| json.time("timestamp")).unwrap_or(part.change.sent_at);
    Item { keys, unknown: (!is_known).then_some("field"), ..Item::new(at, Record::Notice(notice)) }
}
