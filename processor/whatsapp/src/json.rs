//! Lenient reading: a number serves for a string, and an empty string means absent.

use bustia_rules::party::{Key, Party, is_user_id};
use bustia_rules::phone::Phone;
use bustia_rules::time::Time;
use icu_properties::props::{BinaryProperty, DefaultIgnorableCodePoint};
use serde_json::Value;

const MAX_USER_ID_BYTES: usize = 256;
/// Year 5138 in seconds, and 1973 in milliseconds.
const MILLISECONDS_FROM: f64 = 1e11;

pub trait Lenient {
    /// Null if there is no such member.
    fn at(&self, name: &str) -> &Value;
    fn text(&self, name: &str) -> Option<String>;
    /// As `text`, but None if there is nothing in it to see.
    fn name(&self, name: &str) -> Option<String>;
    fn list(&self, name: &str) -> &[Value];
    fn time(&self, name: &str) -> Option<Time>;
    /// Each argument lists the names under which Meta has sent that identity.
    fn party(&self, phone: &[&str], user: &[&str], parent: &[&str]) -> Party;
}

impl Lenient for Value {
    fn at(&self, name: &str) -> &Value {
        self.get(name).unwrap_or(&Value::Null)
    }

    fn text(&self, name: &str) -> Option<String> {
        as_text(self.get(name)?)
    }

    fn name(&self, name: &str) -> Option<String> {
        self.text(name).filter(|text| text.chars().any(is_visible))
    }

    fn list(&self, name: &str) -> &[Value] {
        self.at(name).as_array().map_or(&[], Vec::as_slice)
    }

    fn time(&self, name: &str) -> Option<Time> {
        as_time(self.get(name)?)
    }

    fn party(&self, phone: &[&str], user: &[&str], parent: &[&str]) -> Party {
        let first = |names: &[&str]| names.iter().find_map(|name| self.text(name));
        let key = |id: String| {
            Some(Key::user(id.trim())).filter(|_| id.len() <= MAX_USER_ID_BYTES && !id.trim().is_empty())
        };
        let address = first(phone);
        Party {
            phone: address.as_deref().and_then(Phone::parse),
            user: first(user).or(address.filter(|address| is_user_id(address))).and_then(key),
            parent: first(parent).and_then(key),
        }
    }
}

fn is_visible(c: char) -> bool {
    const BLANK_BRAILLE: char = '\u{2800}';
    !(c.is_whitespace() || c.is_control() || c == BLANK_BRAILLE || DefaultIgnorableCodePoint::for_char(c))
}

pub fn as_text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) if !text.is_empty() => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}

pub fn as_time(value: &Value) -> Option<Time> {
    let number = value.as_f64().or_else(|| value.as_str()?.trim().parse().ok())?;
    let seconds = if number >= MILLISECONDS_FROM { number / 1000.0 } else { number };
    (1.0..MILLISECONDS_FROM).contains(&seconds).then_some(Time(seconds as i64))
}
