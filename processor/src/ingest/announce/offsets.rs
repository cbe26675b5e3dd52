//! Events spell UTC as `+00:00`, where the API has `Z`, and receivers may compare the text. Both show the same types, so
//! the spelling is changed as an event is written out.

use std::io::{Result, Write};

use serde::Serialize;
use serde_json::ser::Formatter;

/// Of a row such as `data.lead`. Anything deeper is Meta's or the customer's, and stays as it is.
const ROW_DEPTH: usize = 3;

#[derive(Default)]
struct NumericOffsets {
    /// Of objects and arrays alike.
    depth: usize,
    place: Place,
}

#[derive(Default, PartialEq)]
enum Place {
    Name,
    /// A member whose name ends in `_at`.
    Time,
    #[default]
    Elsewhere,
}

pub fn to_string(event: &impl Serialize) -> serde_json::Result<String> {
    let mut json = Vec::with_capacity(2048);
    event.serialize(&mut serde_json::Serializer::with_formatter(&mut json, NumericOffsets::default()))?;
    String::from_utf8(json).map_err(serde::ser::Error::custom)
}

impl Formatter for NumericOffsets {
    fn begin_object<W: ?Sized + Write>(&mut self, json: &mut W) -> Result<()> {
        self.depth += 1;
        json.write_all(b"{")
    }

    fn end_object<W: ?Sized + Write>(&mut self, json: &mut W) -> Result<()> {
        self.depth -= 1;
        json.write_all(b"}")
    }

    fn begin_array<W: ?Sized + Write>(&mut self, json: &mut W) -> Result<()> {
        self.depth += 1;
        json.write_all(b"[")
    }

    fn end_array<W: ?Sized + Write>(&mut self, json: &mut W) -> Result<()> {
        self.depth -= 1;
        json.write_all(b"]")
    }

    fn begin_object_key<W: ?Sized + Write>(&mut self, json: &mut W, is_first: bool) -> Result<()> {
        self.place = Place::Name;
        json.write_all(if is_first { b"" } else { b"," })
    }

    fn write_string_fragment<W: ?Sized + Write>(&mut self, json: &mut W, text: &str) -> Result<()> {
        if self.place == Place::Name {
            self.place = if text.ends_with("_at") { Place::Time } else { Place::Elsewhere };
        } else if self.place == Place::Time
            && self.depth == ROW_DEPTH
            && let Some(time) = text.strip_suffix('Z')
        {
            return write!(json, "{time}+00:00");
        }
        json.write_all(text.as_bytes())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use chrono::DateTime;
    use serde_json::{Value, json};

    use crate::people::rows::Message;

    #[test]
    fn only_the_times_of_a_row_are_respelt() -> serde_json::Result<()> {
        let message = Message {
            body: Some("A to Z".into()),
            payload: Some(json!({"seen_at": "2026-01-01T00:00:00Z"})),
            reactions: Some(vec!["Z".into()]),
            sent_at: DateTime::from_timestamp(1, 5000),
            ..Message::default()
        };
        let mut expected = json!({"data": {"message": message}});
        for (name, time) in [("occurred_at", "00"), ("received_at", "00"), ("sent_at", "01.000005")] {
            expected["data"]["message"][name] = format!("1970-01-01T00:00:{time}+00:00").into();
        }
        let event = BTreeMap::from([("data", BTreeMap::from([("message", message)]))]);
        assert_eq!(serde_json::from_str::<Value>(&super::to_string(&event)?)?, expected);
        Ok(())
    }
}
