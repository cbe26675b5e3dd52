//! The names that nearly every test uses.

use std::path::Path;

pub use serde_json::{Value, json};

pub use super::api::{Api, escaped};
pub use super::sender::said;
pub use crate::meta::item::{Item, NUMBER_ID, packed, resent, webhook};
pub use crate::meta::person::{Person, now};
pub use crate::receiver::Receiver;
pub use crate::stack::process::{Signal, tool};
pub use crate::stack::{API_TOKEN, Installation, Role, Service};
pub use crate::wait;

pub type Outcome = anyhow::Result<()>;

/// 2026-06-01T00:00:00Z
pub const T: i64 = 1_780_272_000;

pub const DAY: i64 = 86_400;

/// The texts under each living lead, with its phone and its CRM's id.
pub const OWNERS: &str = "select phone, external_id, (select string_agg(body, ' ' order by occurred_at, received_at) from bustia.messages
                                                      where lead_id = l.id and type = 'text')
                          from bustia.leads l where merged_into is null order by 1, 3";

pub fn customer(number: u32) -> Person {
    Person::phone(&format!("346{number:08}"))
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not a string"))
}

/// The content of every file under a folder.
pub fn files_under(dir: &Path) -> Vec<Vec<u8>> {
    let paths = std::fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path());
    paths
        .flat_map(|path| if path.is_dir() { files_under(&path) } else { Vec::from_iter(std::fs::read(path)) })
        .collect()
}

/// Of the messages in the events that it accepted, in order.
pub fn bodies(receiver: &Receiver) -> Vec<String> {
    receiver
        .events()
        .iter()
        .filter_map(|event| Some(event["data"]["message"]["body"].as_str()?.to_owned()))
        .collect()
}
