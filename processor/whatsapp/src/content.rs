//! What a message says: its type, readable text, target and file.

use bustia_rules::digest::Digest;
use bustia_rules::message::{Content, Direction, Media, Rank};
use serde_json::Value;

use crate::flow;
use crate::json::{Lenient, as_text};
use crate::{login_code, redaction};

const MEDIA: [&str; 5] = ["image", "video", "document", "audio", "sticker"];
const PLACEHOLDERS: [&str; 4] = ["unsupported", "unknown", "media_placeholder", "errors"];
const OTHERS: [&str; 12] = [
    "text",
    "location",
    "contacts",
    "reaction",
    "button",
    "interactive",
    "order",
    "system",
    "edit",
    "revoke",
    "template",
    "request_welcome",
];

pub fn is_known(kind: &str) -> bool {
    MEDIA.contains(&kind) || PLACEHOLDERS.contains(&kind) || OTHERS.contains(&kind)
}

pub fn read(item: &Value, direction: Direction, is_history: bool) -> Content {
    // A standby echo wraps the request that sent the message.
    let json =
        item.get("message").filter(|inner| inner.is_object() && item.get("type").is_none()).unwrap_or(item);
    if !std::ptr::eq(json, item) && login_code::seems_to_be_in(json) && *json != login_code::masked(json) {
        let mut masked = item.as_object().cloned().unwrap_or_default();
        masked.insert("message".into(), login_code::masked(json));
        return read(&masked.into(), direction, is_history);
    }
    let kind = kind(json);
    let detail = json.at(&kind);
    let is_placeholder = PLACEHOLDERS.contains(&kind.as_str()) || detail.is_null();
    let payload = item.to_string();
    Content {
        rank: match (is_history, is_placeholder) {
            (true, _) if redaction::is_stub(item) => Rank::RedactedHistory,
            (false, _) if redaction::is_stub(item) => Rank::Redacted,
            (true, true) => Rank::HistoryPlaceholder,
            (false, true) => Rank::LivePlaceholder,
            (true, false) => Rank::History,
            (false, false) => Rank::Live,
        },
        digest: Digest::of(&[payload.as_bytes()]).short(),
        direction,
        body: body(json, &kind),
        reply_to: match kind.as_str() {
            "reaction" => detail.text("message_id"),
            "edit" | "revoke" => detail.text("original_message_id"),
            _ => first_text(json.at("context"), &["id", "message_id"]),
        },
        media: media(if kind == "edit" { detail.at("message") } else { json }),
        kind,
        payload,
        is_standby: false,
    }
}

/// What the sender attached for its own reports. A status repeats it, and the request has it first.
pub fn callback_data(json: &Value) -> Option<String> {
    json.text("biz_opaque_callback_data")
}

pub fn text_of(json: &Value) -> Option<String> {
    body(json, &kind(json))
}

/// What a customer typed or tapped: the text, or a button's title and the id that the business gave it.
pub fn answers(content: &Content) -> Vec<String> {
    let id = || {
        let json: Value = serde_json::from_str(&content.payload).ok()?;
        let replies = ["button_reply", "list_reply"].map(|name| json.at("interactive").at(name).text("id"));
        json.at("button").text("payload").or(replies.into_iter().flatten().next())
    };
    match content.kind.as_str() {
        "text" => Vec::from_iter(content.body.clone()),
        "button" | "interactive" => content.body.clone().into_iter().chain(id()).collect(),
        _ => Vec::new(),
    }
}

fn kind(json: &Value) -> String {
    let by_content = || MEDIA.into_iter().chain(OTHERS).find(|kind| json.get(kind).is_some());
    json.text("type").unwrap_or_else(|| by_content().unwrap_or("unknown").to_owned())
}

fn body(json: &Value, kind: &str) -> Option<String> {
    let detail = json.at(kind);
    match kind {
        "location" => location(detail),
        "contacts" => join(json.list("contacts").iter().filter_map(card), "\n"),
        "reaction" => detail.text("emoji"),
        "button" => first_text(detail, &["text", "payload"]),
        "interactive" => flow::answers_in_words(detail.at("nfm_reply")).or_else(|| interactive(detail)),
        "order" => {
            let products = join(detail.list("product_items").iter().filter_map(product), ", ");
            join(detail.text("text").into_iter().chain(products), "\n")
        }
        "edit" => text_of(detail.at("message")),
        "template" => detail.text("name"),
        _ if PLACEHOLDERS.contains(&kind) => first_text(json.list("errors").first()?, &["title", "message"]),
        _ => {
            first_text(detail, &["body", "caption", "filename", "text", "title"]).or_else(|| as_text(detail))
        }
    }
}

fn interactive(detail: &Value) -> Option<String> {
    let replies = ["button_reply", "list_reply", "nfm_reply", "call_permission_reply"];
    let reply =
        replies.into_iter().find_map(|name| detail.get(name)).or_else(|| detail.get(detail.text("type")?));
    let answer =
        reply.and_then(|reply| first_text(reply, &["title", "body", "response", "response_json", "id"]));
    answer.or_else(|| detail.at("body").text("text"))
}

fn location(detail: &Value) -> Option<String> {
    let joined = |names: [&str; 2]| join(names.into_iter().filter_map(|name| detail.text(name)), ", ");
    joined(["name", "address"]).or_else(|| joined(["latitude", "longitude"]))
}

fn card(card: &Value) -> Option<String> {
    let name = first_text(card.at("name"), &["formatted_name", "first_name"]);
    let numbers = card.list("phones").iter().filter_map(|number| first_text(number, &["phone", "wa_id"]));
    join(name.into_iter().chain(numbers), ", ")
}

fn product(item: &Value) -> Option<String> {
    join(["quantity", "product_retailer_id"].into_iter().filter_map(|name| item.text(name)), " × ")
}

fn media(json: &Value) -> Vec<Media> {
    match MEDIA.into_iter().find_map(|kind| json.get(kind)) {
        Some(file) => Vec::from_iter(media_file(file)),
        None => files_of_flow(json.at("interactive").at("nfm_reply")),
    }
}

/// A photo or document picker answers with a list of files, under a name that the flow's author chose.
fn files_of_flow(reply: &Value) -> Vec<Media> {
    const MOST_FILES: usize = 100;
    let answers = flow::answers(reply);
    let lists =
        answers.as_object().into_iter().flat_map(|members| members.values()).filter_map(Value::as_array);
    let files =
        lists.flatten().filter(|file| file.get("mime_type").is_some() || file.get("sha256").is_some());
    // This JSON was inside a string, so it has missed the body's repair.
    files
        .filter(|file| !file.to_string().contains("\\u0000"))
        .filter_map(media_file)
        .take(MOST_FILES)
        .collect()
}

fn media_file(file: &Value) -> Option<Media> {
    let filename = first_text(file, &["filename", "file_name"]);
    Some(Media {
        id: file.text("id")?,
        mime_type: file.text("mime_type"),
        filename,
        sha256: file.text("sha256"),
    })
}

fn first_text(json: &Value, names: &[&str]) -> Option<String> {
    names.iter().find_map(|name| json.text(name))
}

fn join(parts: impl Iterator<Item = String>, separator: &str) -> Option<String> {
    Some(parts.collect::<Vec<_>>().join(separator)).filter(|text| !text.is_empty())
}
