//! A person's messages, each with its statuses, errors, edits and media.

use bytesize::ByteSize;
use maud::{Markup, html};
use serde_json::Value;

use super::delivery;
use super::layout::{absolute, escaped};
use crate::domain::party::{Key, PersonId};
use crate::store::Conn;
use crate::store::lookup;
use crate::store::media::{self, MediaRow};
use crate::store::rows::Message;
use crate::web::api::{cursor_after, parse_cursor};
use crate::whatsapp::content;

const PAGE_SIZE: usize = 50;
const BODY_CHARS: usize = 4096;

pub struct Whose<'a> {
    pub person: Option<PersonId>,
    pub key: Option<&'a Key>,
    /// The search that finds them again.
    pub query: &'a str,
}

/// None if there are no messages.
pub async fn page(conn: &Conn, whose: &Whose<'_>, before: Option<&str>) -> anyhow::Result<Option<Markup>> {
    let before = before.map(parse_cursor).transpose()?;
    let mut messages = lookup::timeline(
        conn,
        whose.person,
        whose.key,
        before.as_ref(),
        Default::default(),
        PAGE_SIZE as i64 + 1,
    )
    .await?;
    let older = cursor_after(&mut messages, PAGE_SIZE);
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
        media::of_messages(conn, messages.iter().map(|message| message.wamid.as_str()).collect()).await?;
    Ok(
        html! { ol.timeline { @for message in messages { (entry(message, files.iter().find(|file| file.wamid == message.wamid))) } } },
    )
}

fn entry(message: &Message, file: Option<&MediaRow>) -> Markup {
    let times = [
        ("Sent", message.sent_at),
        ("Delivered", message.delivered_at),
        ("Read", message.read_at),
        ("Played", message.played_at),
        ("Failed", message.failed_at),
        ("Edited", message.edited_at),
        ("Deleted by the sender", message.revoked_at),
    ];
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
            @else if message.r#type.is_none() { p.muted { "Only its statuses are known: another tool sent it." } }
            @if let Some(original) = original { p.muted { "Before the edit: " bdi { (shown(&original)) } } }
            @if let Some(reactions) = &message.reactions { p { "Reactions: " (reactions.join(" ")) } }
            @if let Some(file) = file { (attachment(file)) }
            @if let Some(errors) = &message.errors { p.bad { (delivery::failure(message.error_code, errors.pointer("/0/title").and_then(Value::as_str))) } }
            dl.facts.small { @for (label, time) in times { @if let Some(time) = time { dt { (label) } dd { (absolute(time)) } } } }
            p.links.small {
                a href={ "/raw?wamid=" (escaped(&message.wamid)) } { "Raw webhook" }
                @if let Some(target) = &message.reply_to { a href={ "/lookup?q=" (escaped(target)) } { "The message it refers to" } }
                code.muted { (message.wamid) }
            }
        }
    }
}

fn attachment(file: &MediaRow) -> Markup {
    let name = file.filename.as_deref().or(file.mime_type.as_deref()).unwrap_or("file");
    html! {
        @if file.state == "stored" {
            p { a href={ "/v1/messages/" (escaped(&file.wamid)) "/media" } { "Download " bdi { (name) } } " " span.muted { (ByteSize(file.size.unwrap_or(0).unsigned_abs())) } }
        } @else {
            p.muted { bdi { (name) } " has not been copied" @if let Some(error) = &file.last_error { ": " (error) } "." }
        }
    }
}
