//! A person's messages, each with its statuses, errors, edits and media.

use bustia_rules::party::{Key, PersonId};
use bustia_whatsapp::content;
use bustia_whatsapp::error::MetaError;
use bytesize::ByteSize;
use maud::{Markup, html};
use serde_json::Value;

use super::delivery;
use super::layout::{absolute, escaped};
use crate::media;
use crate::media::queries::MediaRow;
use crate::people::lookup::{self, MessagePosition, Only};
use crate::people::rows::Message;
use crate::postgres::Conn;
use crate::web::paging::PageSize;

const PAGE_SIZE: PageSize = PageSize(50);
const BODY_CHARS: usize = 4096;

pub struct Whose<'a> {
    pub person: Option<PersonId>,
    pub key: Option<&'a Key>,
    /// The search that finds them again.
    pub query: &'a str,
}

/// None if there are no messages.
pub async fn page(
    conn: &Conn,
    whose: &Whose<'_>,
    before: Option<&MessagePosition>,
) -> anyhow::Result<Option<Markup>> {
    let folded = Only { hides_amendments: true, keeps_strays: true, ..Only::default() };
    let mut messages =
        lookup::timeline(conn, whose.person, whose.key, before, folded, PAGE_SIZE.with_spare()).await?;
    let older = PAGE_SIZE.cut(&mut messages, MessagePosition::of);
    let entries = entries(conn, &messages).await?;
    Ok((!messages.is_empty()).then(|| html! {
        section.card {
            h2 { "Timeline, newest first" }
            (entries)
            @if let Some(cursor) = older { p { a href={ "/lookup?q=" (escaped(whose.query)) "&before=" (cursor) } { "Older messages" } } }
        }
    }))
}

pub async fn entries(conn: &Conn, messages: &[Message]) -> anyhow::Result<Markup> {
    let files =
        media::queries::of_messages(conn, messages.iter().map(|message| message.wamid.as_str()).collect())
            .await?;
    Ok(html! { ol.timeline { @for message in messages { (entry(message, &files)) } } })
}

fn entry(message: &Message, files: &[MediaRow]) -> Markup {
    let statuses = [
        ("Sent", message.sent_at),
        ("Delivered", message.delivered_at),
        ("Read", message.read_at),
        ("Played", message.played_at),
        ("Failed", message.failed_at),
    ];
    let changes = [("Edited", message.edited_at), ("Deleted by the sender", message.revoked_at)];
    let raw = format!("/raw?wamid={}", escaped(&message.wamid));
    let shown = |text: &str| {
        text.chars().take(BODY_CHARS).chain(text.chars().nth(BODY_CHARS).map(|_| '…')).collect::<String>()
    };
    let original = message.edited_at.and_then(|_| content::text_of(message.payload.as_ref()?));
    html! {
        li class=(message.direction) {
            p.meta {
                strong { @if message.direction == "inbound" { "From them" } @else { "To them" } }
                @if let Some(kind) = &message.r#type { span.tag { (kind) } }
                @if message.group_id.is_some() { span.tag { "group" } }
                @if let Some(status) = &message.status { span.tag.bad[status == "failed"] { (status) } }
                span.muted { (absolute(message.occurred_at)) }
            }
            @if let Some(body) = &message.body { p.body dir="auto" { (shown(body)) } }
            @else if let Some(words) = in_place_of_a_body(message) { p.muted { (words) } }
            @if let Some(original) = original { p.muted { "Before the edit: " bdi { (shown(&original)) } } }
            @if let Some(reactions) = &message.reactions { p { "Reactions: " (reactions.join(" ")) } }
            @for file in files.iter().filter(|file| file.wamid == message.wamid) { (attachment(file)) }
            @for error in message.errors.iter().filter_map(Value::as_array).flatten().map(MetaError::read) {
                p.bad { (delivery::failure(error.code, None)) }
                @if !error.reason.is_empty() { p { "Meta says: " bdi { (error.reason) } } }
            }
            dl.facts.small {
                @for (label, time) in statuses { @if let Some(time) = time {
                    dt { (label) } dd { (absolute(time)) " " a href={ (raw) "&status=" (label.to_lowercase()) } aria-label={ (label) ": raw webhook" } { "webhook" } }
                } }
                @for (label, time) in changes { @if let Some(time) = time { dt { (label) } dd { (absolute(time)) } } }
            }
            p.links.small {
                @if message.r#type.is_some() { a href=(raw) { "Raw webhook" } }
                @if let Some(target) = &message.reply_to { a href={ "/lookup?q=" (escaped(target)) } { "The message it refers to" } }
                code.muted { (message.wamid) }
            }
        }
    }
}

fn in_place_of_a_body(message: &Message) -> Option<&'static str> {
    match message.r#type.as_deref() {
        _ if message.redacted_at.is_some() => Some("Its content was removed for good."),
        _ if message.revoked_at.is_some() => Some("Its sender deleted it."),
        None => Some("Only its statuses are known: another tool sent it."),
        Some("revoke") => Some("This deletes an earlier message."),
        Some("reaction") => Some("This takes back a reaction."),
        Some(_) => None,
    }
}

fn attachment(file: &MediaRow) -> Markup {
    let name = file.filename.as_deref().or(file.mime_type.as_deref()).unwrap_or("file");
    html! {
        @if file.state == "stored" {
            p { a href={ "/v1/messages/" (escaped(&file.wamid)) "/media?position=" (file.position) } { "Download " bdi { (name) } } " " span.muted { (ByteSize(file.size.unwrap_or(0).unsigned_abs())) } }
        } @else {
            p.muted { bdi { (name) } " has not been copied" @if let Some(error) = &file.last_error { ": " (error) } "." }
        }
    }
}
