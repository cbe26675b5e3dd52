//! Items, and the envelope in which Meta sends them.

use bytes::Bytes;
use serde_json::{Value, json};

pub const BUSINESS_PHONE: &str = "15550100000";
pub const NUMBER_ID: &str = "100200300400500";
pub const ACCOUNT_ID: &str = "900800700600500";

#[derive(Clone, Debug)]
pub struct Item {
    pub field: &'static str,
    /// The list in the change's value that holds it. None if it is the whole value.
    pub list: Option<&'static str>,
    pub json: Value,
    pub contact: Option<Value>,
}

impl Item {
    pub fn notice(field: &'static str, json: Value) -> Self {
        Self { field, list: None, json, contact: None }
    }

    pub fn with(mut self, member: &str, value: impl Into<Value>) -> Self {
        self.json[member] = value.into();
        self
    }

    /// As it comes while Meta's agent or another partner holds the thread.
    pub fn on_standby(self) -> Self {
        Self { field: "standby", ..self }
    }

    pub fn without(mut self, member: &str) -> Self {
        self.json.as_object_mut().map(|members| members.remove(member));
        self
    }

    pub fn wamid(&self) -> &str {
        self.json["id"].as_str().unwrap_or_default()
    }
}

/// A change for each item.
pub fn webhook<'a>(items: impl IntoIterator<Item = &'a Item>) -> Bytes {
    envelope(items.into_iter().map(|item| change(std::slice::from_ref(item))).collect(), None)
}

/// One change for all. They must share a field and a list.
pub fn packed(items: &[Item]) -> Bytes {
    envelope(vec![change(items)], None)
}

/// The same item in other bytes, as a retry can be. The stream cannot tell that a status is a duplicate.
pub fn resent(item: &Item, at: i64) -> Bytes {
    envelope(vec![change(std::slice::from_ref(item))], Some(at))
}

fn change(items: &[Item]) -> Value {
    let Item { field, list, json, .. } = &items[0];
    let Some(list) = list else { return json!({"field": field, "value": json}) };
    let mut value = json!({
        "messaging_product": "whatsapp",
        "metadata": {"display_phone_number": BUSINESS_PHONE, "phone_number_id": NUMBER_ID},
        *list: items.iter().map(|item| &item.json).collect::<Vec<_>>(),
    });
    let contacts: Vec<_> = items.iter().filter_map(|item| item.contact.clone()).collect();
    if !contacts.is_empty() {
        value["contacts"] = contacts.into();
    }
    if *field == "standby" {
        value = json!({"metadata": value["metadata"], "standby": {*list: value[*list], "contacts": value["contacts"]}});
    }
    json!({"field": field, "value": value})
}

fn envelope(changes: Vec<Value>, sent_at: Option<i64>) -> Bytes {
    let mut entry = json!({"id": ACCOUNT_ID, "changes": changes});
    if let Some(at) = sent_at {
        entry["time"] = at.into();
    }
    json!({"object": "whatsapp_business_account", "entry": [entry]}).to_string().into()
}
