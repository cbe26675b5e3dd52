//! One of Meta's errors, from an answer of the Graph API or from a status.

use serde_json::Value;

use crate::json::Lenient;

const MAX_REASON_CHARS: usize = 2000;

#[derive(Clone, Debug)]
pub struct MetaError {
    pub code: Option<i32>,
    pub subcode: Option<i32>,
    /// In Meta's words: its message, and the details, which usually name the real cause.
    pub reason: String,
}

impl MetaError {
    pub fn read(json: &Value) -> Self {
        let number = |name| json.text(name)?.parse().ok();
        let mut parts = Vec::from_iter(json.text("message").or_else(|| json.text("title")));
        parts.extend(json.at("error_data").text("details"));
        parts.dedup();
        let reason = parts.join(": ").chars().take(MAX_REASON_CHARS).collect();
        Self { code: number("code"), subcode: number("error_subcode"), reason }
    }
}
