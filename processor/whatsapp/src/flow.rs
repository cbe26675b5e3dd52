//! What a customer filled in on a flow. Meta's own `body` for it is one fixed word, and the answers are JSON inside
//! a string.

use serde_json::Value;

use crate::json::{Lenient, as_text};

/// The business's own handle on the flow, which is no answer.
const TOKEN: &str = "flow_token";

/// With its members sorted, since their order gives each file its position.
pub fn answers(reply: &Value) -> Value {
    let given = reply.at("response_json");
    let mut answers =
        given.as_str().and_then(|text| serde_json::from_str(text).ok()).unwrap_or_else(|| given.clone());
    answers.sort_all_objects();
    answers
}

/// A line for each answer, as in `day: Tuesday`. None if there are none, or if Meta's own `body` already says them.
pub fn answers_in_words(reply: &Value) -> Option<String> {
    if reply.at("name") == "address_message" && reply.text("body").is_some() {
        return None;
    }
    let answers = answers(reply);
    let named = answers.as_object()?.iter().filter(|(name, _)| *name != TOKEN);
    let lines: Vec<_> = named.flat_map(|(name, answer)| lines(name, answer)).collect();
    // This JSON was inside a string, so it has missed the body's repair.
    Some(lines.join("\n").replace('\0', "\u{fffd}")).filter(|text| !text.is_empty())
}

fn lines(name: &str, answer: &Value) -> Vec<String> {
    let values: Vec<_> = match answer {
        Value::Object(parts) => {
            return parts
                .iter()
                .flat_map(|(part, answer)| lines(&format!("{name}.{part}"), answer))
                .collect();
        }
        Value::Array(choices) => choices.iter().filter_map(in_words).collect(),
        single => Vec::from_iter(in_words(single)),
    };
    Vec::from_iter((!values.is_empty()).then(|| format!("{name}: {}", values.join(", "))))
}

/// A file goes by its name.
fn in_words(value: &Value) -> Option<String> {
    match value {
        Value::Bool(is_ticked) => Some(if *is_ticked { "yes" } else { "no" }.into()),
        Value::Object(_) | Value::Array(_) => value.text("file_name").or_else(|| Some(value.to_string())),
        other => as_text(other),
    }
}
