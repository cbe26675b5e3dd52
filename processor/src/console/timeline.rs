//! A person's messages, each with its statuses, errors, edits and media.

use std::collections::HashMap;

use bustia_rules::party::{Key, PersonId};
use bustia_whatsapp::content;
use bustia_whatsapp::error::MetaError;
use bytesize::ByteSize;
use itertools::Itertools;
use maud::{Markup, html};
use serde_json::Value;

use super::layout::{absolute, escaped};
use super::{delivery, held};
use crate::media;
use crate::media::queries::MediaRow;
use crate::people::lookup::{self, MessagePosition, Only};
use crate::people::rows::{LeadRow, Message};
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
    let entries = entries(conn, &messages, Naming::Plain).await?;
    Ok((!messages.is_empty()).then(|| html! {
        section.card {
            h2 { "Timeline, newest first" }
            (entries)
            p.links {
                @if before.is_some() { a href={ "/lookup?q=" (escaped(whose.query)) } { "Newest messages" } }
                @if let Some(cursor) = older { a href={ "/lookup?q=" (escaped(whose.query)) "&before=" (cursor) } { "Older messages" } }
            }
        }
    }))
}

#[derive(Clone, Copy, PartialEq)]
pub enum Naming {
    Plain,
    /// For a list of several people's messages.
    WithLead,
}

/// What is shown with some messages.
struct Extras {
    naming: Naming,
    files: Vec<MediaRow>,
    amendments: Vec<Message>,
    failed_members: Vec<(String, Key, String)>,
    leads: HashMap<PersonId, LeadRow>,
}

pub async fn entries(conn: &Conn, messages: &[Message], naming: Naming) -> anyhow::Result<Markup> {
    let wamids = || messages.iter().map(|message| message.wamid.as_str()).collect();
    let amendments = held::amendments(conn, wamids()).await?;
    let extras = Extras {
        naming,
        files: media::queries::of_messages(conn, wamids()).await?,
        failed_members: held::failed_members(conn, wamids()).await?,
        leads: lookup::leads(
            conn,
            messages.iter().chain(&amendments).filter_map(|one| one.lead_id).collect(),
        )
        .await?,
        amendments,
    };
    Ok(html! { ol.timeline { @for message in messages { (entry(message, &extras)) } } })
}

impl Extras {
    fn of<'a>(&'a self, message: &'a Message, kind: &'a str) -> impl DoubleEndedIterator<Item = &'a Message> {
        let is_its = move |one: &&Message| {
            one.r#type.as_deref() == Some(kind) && one.reply_to.as_ref() == Some(&message.wamid)
        };
        self.amendments.iter().filter(is_its)
    }

    /// Between the first text and the present one. Only its sender can edit a message.
    fn earlier_edits<'a>(&'a self, message: &'a Message) -> impl Iterator<Item = &'a Message> {
        let is_earlier = |edit: &&Message| Some(edit.occurred_at) < message.edited_at && edit.body.is_some();
        self.of(message, "edit").filter(|edit| sender_of(edit) == sender_of(message)).filter(is_earlier)
    }

    /// Each person's latest, unless that takes the reaction back.
    fn reactions<'a>(&'a self, message: &'a Message) -> impl Iterator<Item = &'a Message> {
        self.of(message, "reaction").rev().unique_by(|one| sender_of(one)).filter(|one| one.body.is_some())
    }

    fn lead_of(&self, message: &Message) -> Markup {
        let lead = message.lead_id.and_then(|id| self.leads.get(&id));
        html! {
            @if let Some(lead) = lead { a href={ "/lookup?q=lead:" (lead.id) } { bdi { (lead.name.as_deref().or(lead.phone.as_deref()).unwrap_or("a lead")) } } }
            @else { "someone with no lead" }
        }
    }
}

/// None for the business.
fn sender_of(message: &Message) -> Option<Option<PersonId>> {
    (message.direction == "inbound").then_some(message.lead_id)
}

pub fn errors_in_status(json: &str) -> Markup {
    errors(serde_json::from_str::<Value>(json).unwrap_or_default().get("errors"))
}

fn errors(list: Option<&Value>) -> Markup {
    html! {
        @for error in list.and_then(Value::as_array).into_iter().flatten().map(MetaError::read) {
            p.bad { (delivery::failure(error.code, None)) }
            @if !error.reason.is_empty() { p { "Meta says: " bdi { (error.reason) } } }
        }
    }
}

fn entry(message: &Message, extras: &Extras) -> Markup {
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
                    @if extras.naming == Naming::WithLead { (extras.lead_of(message)) }
                    @if let Some(author) = &message.author { span.muted { "by " bdi { (author) } } }
                    @if let Some(kind) = &message.r#type { span.tag { (kind) } }
                    @if message.group_id.is_some() { span.tag { "group" } }
                    @if let Some(status) = &message.status { span.tag.bad[status == "failed"] { (status) } }
                    span.muted { (absolute(message.occurred_at)) }
                }
                @if let Some(body) = &message.body { p.body dir="auto" { (shown(body)) } }
                @else if let Some(words) = in_place_of_a_body(message) { p.muted { (words) } }
                @if let Some(original) = original { p.muted { "Before the edit: " bdi { (shown(&original)) } } }
                            @for edit in extras.earlier_edits(message) { p.muted { "Then, " (absolute(edit.occurred_at)) ": " bdi { (shown(edit.body.as_deref().unwrap_or_default())) } } }
                @for reaction in extras.reactions(message) {
                    p { "Reaction: " (reaction.body.as_deref().unwrap_or_default()) " from " @if sender_of(reaction).is_some() { (extras.lead_of(reaction)) } @else { "the business" } }
                }
                @for file in extras.files.iter().filter(|file| file.wamid == message.wamid) { (attachment(file)) }
                (errors(message.errors.as_ref()))
                @for (_, member, json) in extras.failed_members.iter().filter(|(wamid, ..)| *wamid == message.wamid) {
                    p.bad { "It did not reach " a href={ "/lookup?q=" (escaped(&member.0)) } { "a member of the group" } "." }
                    (errors_in_status(json))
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
