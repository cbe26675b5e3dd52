//! Walks every entry, change and list of a body, routing on `field`.
//!
//! Containers are split without being parsed, so one unreadable item never costs its neighbours,
//! and memory follows the largest item rather than the body.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use bustia_rules::time::Time;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::contacts::Contacts;
use crate::json::{Lenient, as_text, as_time};
use crate::part::{Change, List, Part};

#[derive(Deserialize, PartialEq, Eq, PartialOrd, Ord)]
struct Name<'a>(#[serde(borrow)] Cow<'a, str>);

#[derive(Deserialize)]
struct Object<'a>(#[serde(borrow)] BTreeMap<Name<'a>, &'a RawValue>);

/// The shape of nearly every body, which one pass can split. Any other is taken apart a level at a time.
#[derive(Deserialize)]
struct Usual<'a> {
    #[serde(borrow)]
    entry: [UsualEntry<'a>; 1],
}

#[derive(Deserialize)]
struct UsualEntry<'a> {
    #[serde(default)]
    id: Value,
    #[serde(default)]
    time: Value,
    #[serde(borrow)]
    changes: [UsualChange<'a>; 1],
}

#[derive(Deserialize)]
struct UsualChange<'a> {
    field: String,
    #[serde(borrow)]
    value: Object<'a>,
}

type Visit<'v> = &'v mut dyn FnMut(Part);

/// Fails only if the body as a whole is not a webhook.
pub fn walk(body: &str, received_at: Time, visit: Visit) -> Result<(), String> {
    match usual(body, received_at) {
        Some((change, value)) => walk_items(change, value, visit),
        None => walk_entries(body, received_at, visit)?,
    }
    Ok(())
}

fn usual(body: &str, received_at: Time) -> Option<(Change, Object<'_>)> {
    let Usual { entry: [UsualEntry { id, time, changes: [UsualChange { field, value }] }] } =
        serde_json::from_str(body).ok()?;
    let change = Change {
        account_id: as_text(&id),
        field,
        metadata: value.value("metadata"),
        ..Change::blank(as_time(&time).unwrap_or(received_at))
    };
    change.holds_items().then_some((change, value))
}

fn walk_entries(body: &str, received_at: Time, visit: Visit) -> Result<(), String> {
    let envelope: Object = serde_json::from_str(body).map_err(|error| match error.classify() {
        // This kind of message quotes the input.
        serde_json::error::Category::Data => "the body is not a JSON object".to_owned(),
        _ => format!("the body is not JSON: {error}"),
    })?;
    for raw in elements(envelope.raw("entry").ok_or("the body has no `entry`")?) {
        let mut change = Change::blank(received_at);
        let Some(entry) = Object::parse(raw) else {
            visit(change.part(List::Misshapen("an entry is not an object"), raw));
            continue;
        };
        change.account_id = as_text(&entry.value("id"));
        change.sent_at = as_time(&entry.value("time")).unwrap_or(received_at);
        let Some(changes) = entry.raw("changes") else {
            visit(change.part(List::WholeValue, raw));
            continue;
        };
        for raw in elements(changes) {
            walk_change(
                Change { account_id: change.account_id.clone(), ..Change::blank(change.sent_at) },
                raw,
                visit,
            );
        }
    }
    Ok(())
}

fn walk_change(mut change: Change, raw: &str, visit: Visit) {
    let Some(object) = Object::parse(raw) else {
        return visit(change.part(List::Misshapen("a change is not an object"), raw));
    };
    change.field = as_text(&object.value("field")).unwrap_or_default();
    let raw = object.raw("value").unwrap_or(raw);
    let Some(value) = Object::parse(raw) else { return visit(change.part(List::WholeValue, raw)) };
    change.metadata = value.value("metadata");
    if change.holds_items() {
        walk_items(change, value, visit)
    } else {
        visit(change.part(List::WholeValue, raw))
    }
}

fn walk_items(mut change: Change, mut value: Object, visit: Visit) {
    if let Some(inner) = value.raw("standby").filter(|_| change.field == "standby").and_then(Object::parse) {
        value.0.remove(&Name("standby".into()));
        value.0.extend(inner.0);
    }
    let lists: Vec<_> = (value.0.iter())
        .filter(|(Name(name), _)| !["messaging_product", "metadata", "contacts"].contains(&name.as_ref()))
        .map(|(Name(name), raw)| (name.as_ref(), elements(raw.get())))
        .collect();
    let item_count = lists.iter().filter(|(name, _)| *name != "errors").map(|(_, items)| items.len()).sum();
    let has_one_sender = || {
        let messages = lists.iter().find(|(name, items)| *name == "messages" && items.len() == item_count);
        messages.is_some_and(|(_, items)| {
            items.windows(2).all(|pair| pair.first().map(sender) == pair.last().map(sender))
        })
    };
    change.contacts = Contacts::new(value.value("contacts"), item_count, has_one_sender);
    if lists.iter().any(|(name, _)| *name != "history" && route(&change.field, name).is_beside_items()) {
        let items = lists.iter().flat_map(|(_, items)| items).copied();
        change.people = people(items.chain(value.raw("contacts").map(elements).unwrap_or_default()), &change);
        // What stands beside the items has no time of its own, and must go wherever they do, however late it comes.
        let objects = lists.iter().flat_map(|(_, items)| items).filter_map(|raw| Object::parse(raw));
        let earliest = objects.filter_map(|item| as_time(&item.value("timestamp"))).min();
        change.sent_at = earliest.map_or(change.sent_at, |at| at.min(change.sent_at));
    }
    for (name, items) in lists {
        for raw in items {
            match (change.field.as_str(), name) {
                ("history", "history") => walk_history(&change, raw, visit),
                (field, name) => visit(change.part(route(field, name), raw)),
            }
        }
    }
}

fn people<'a>(items_and_contacts: impl Iterator<Item = &'a str>, change: &Change) -> Vec<Value> {
    let phones = ["wa_id", "from", "to", "recipient_id"].map(|name| (name, "wa_id"));
    let users = ["user_id", "from_user_id", "to_user_id", "recipient_user_id"].map(|name| (name, "user_id"));
    let (mut found, business) = (BTreeSet::new(), change.business_phone());
    for object in items_and_contacts.filter_map(Object::parse) {
        found.extend(
            phones
                .iter()
                .chain(&users)
                .filter_map(|(name, kind)| Some((*kind, as_text(&object.value(name))?))),
        );
    }
    found.retain(|(_, id)| business.as_ref().is_none_or(|business| business.digits() != id));
    found.into_iter().map(|(kind, id)| serde_json::json!({ kind: id })).collect()
}

fn sender(message: &&str) -> Option<[Value; 2]> {
    Object::parse(message).map(|message| [message.value("from"), message.value("from_user_id")])
}

fn route<'a>(field: &str, list: &'a str) -> List<'a> {
    match (field, list) {
        ("messages" | "standby" | "history", "messages") => List::Messages,
        ("messages" | "standby", "statuses") => List::Statuses,
        ("smb_message_echoes" | "standby" | "history", "message_echoes") => List::Echoes,
        ("user_preferences", "user_preferences") => List::Preferences,
        ("smb_app_state_sync", "state_sync") => List::AddressBook,
        _ => List::Other(list),
    }
}

fn walk_history(change: &Change, raw: &str, visit: Visit) {
    let Some(chunk) = Object::parse(raw) else { return visit(change.part(List::Other("history"), raw)) };
    for error in chunk.raw("errors").map(elements).unwrap_or_default() {
        visit(change.part(List::Other("errors"), error));
    }
    for raw in chunk.raw("threads").map(elements).unwrap_or_default() {
        let Some(thread) = Object::parse(raw) else {
            visit(change.part(List::Other("threads"), raw));
            continue;
        };
        let context = thread.value("context");
        let heading = serde_json::json!({
            "id": thread.value("id"),
            "context": (["wa_id", "user_id", "parent_user_id", "username"].into_iter())
                .filter_map(|name| Some((name, context.text(name)?)))
                .collect::<BTreeMap<_, _>>(),
        });
        for message in thread.raw("messages").map(elements).unwrap_or_default() {
            visit(change.part(List::Thread(&heading), message));
        }
    }
}

/// An array's elements. Null has none, and any other value stands for itself.
fn elements(raw: &str) -> Vec<&str> {
    match raw.as_bytes() {
        [b'[', ..] => {
            serde_json::from_str::<Vec<&RawValue>>(raw).into_iter().flatten().map(RawValue::get).collect()
        }
        b"null" => Vec::new(),
        _ => vec![raw],
    }
}

impl<'a> Object<'a> {
    fn parse(raw: &'a str) -> Option<Self> {
        serde_json::from_str(raw).ok()
    }

    fn raw(&self, name: &'static str) -> Option<&'a str> {
        self.0.get(&Name(name.into())).map(|raw| raw.get())
    }

    /// Null if the member is missing or unreadable.
    fn value(&self, name: &'static str) -> Value {
        self.raw(name).and_then(|raw| serde_json::from_str(raw).ok()).unwrap_or_default()
    }
}
