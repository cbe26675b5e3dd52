//! Divides a body by whose entries it holds.

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

pub enum Shares<T> {
    /// All of it is one's, and stays as it is.
    Whole(T),
    /// A body for each, which holds that one's entries byte for byte.
    Divided(Vec<(T, String)>),
}

#[derive(Deserialize)]
struct Envelope<'a> {
    #[serde(borrow)]
    object: Option<&'a RawValue>,
    #[serde(borrow)]
    entry: Vec<&'a RawValue>,
}

#[derive(Deserialize)]
struct Entry {
    id: Value,
}

/// `owner_of` is given each entry's account, which is empty if it cannot be read.
pub fn divide<T: PartialEq>(body: &[u8], owner_of: impl Fn(&str) -> T) -> Shares<T> {
    let text = String::from_utf8_lossy(body);
    let Ok(Envelope { object, entry }) = serde_json::from_str(&text) else {
        return Shares::Whole(owner_of(""));
    };
    let mut groups: Vec<(T, Vec<&str>)> = Vec::new();
    for entry in entry.into_iter().map(RawValue::get) {
        let owner = owner_of(&account_of(entry).unwrap_or_default());
        match groups.iter_mut().find(|(known, _)| *known == owner) {
            Some((_, entries)) => entries.push(entry),
            None => groups.push((owner, vec![entry])),
        }
    }
    if groups.len() <= 1 {
        return Shares::Whole(groups.pop().map_or_else(|| owner_of(""), |(owner, _)| owner));
    }
    let object = object.map_or("null", RawValue::get);
    let body_of = |(owner, entries): (T, Vec<&str>)| {
        (owner, format!(r#"{{"object":{object},"entry":[{}]}}"#, entries.join(",")))
    };
    Shares::Divided(groups.into_iter().map(body_of).collect())
}

fn account_of(entry: &str) -> Option<String> {
    let Entry { id } = serde_json::from_str(entry).ok()?;
    Some(id.as_str().map_or_else(|| id.to_string(), str::to_owned))
}
