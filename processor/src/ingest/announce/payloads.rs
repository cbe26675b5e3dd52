//! Writes each event out as JSON, once, with the lead and the message that it is about.

use std::collections::HashMap;

use bustia_rules::event::{Event, EventType, Particulars};
use bustia_rules::item::{Arrival, Item};
use bustia_rules::party::PersonId;
use chrono::DateTime;
use diesel::QueryResult;
use serde::Serialize;
use serde_json::Value;

use super::outbox::Audience;
use super::outbox::{self, Outgoing};
use crate::people::lookup;
use crate::people::person_locks::Whom;
use crate::people::rows::{LeadRow, Message};
use crate::postgres::{Conn, in_order};

#[derive(Serialize)]
struct Payload<'a> {
    id: &'a str,
    r#type: &'static str,
    timestamp: String,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    replayed: bool,
    data: Value,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Telling {
    First,
    /// The event's id follows from what it tells, so that a replay which is repeated repeats its ids.
    Again,
}

/// A member that is None is left out, and one that is `Some(None)` is null.
#[serde_with::skip_serializing_none]
#[derive(Serialize)]
struct Data<'a> {
    lead: Option<Option<&'a LeadRow>>,
    message: Option<Option<&'a Message>>,
    change: Option<&'a Message>,
    #[serde(flatten)]
    particulars: Option<&'a Particulars<'a>>,
}

/// The messages that events may show, by wamid. Each is read once, however many events show it.
#[derive(Default)]
pub struct Messages(HashMap<String, Message>);

/// The leads that events show.
struct Leads {
    by_id: HashMap<PersonId, LeadRow>,
    by_wamid: HashMap<String, LeadRow>,
}

impl Messages {
    /// It needs only the locks on their rows, so it is done before any person is locked.
    pub async fn read(conn: &Conn, wamids: Vec<&str>) -> QueryResult<Self> {
        lookup::messages(conn, wamids).await.map(Self)
    }

    pub fn get(&self, wamid: &str) -> Option<&Message> {
        self.0.get(wamid)
    }

    /// Adds the targets of edits, revokes and reactions.
    async fn read_targets(&mut self, conn: &Conn, events: &[Event<'_>]) -> QueryResult<()> {
        let targets =
            events.iter().filter(|event| event.is_amendment).filter_map(|event| self.target_of(event));
        let found =
            lookup::messages(conn, targets.filter(|target| !self.0.contains_key(*target)).collect()).await?;
        self.0.extend(found);
        Ok(())
    }

    /// An edit or a revoke that does not come from the sender of its target changes nothing.
    fn is_from_a_stranger(&self, event: &Event) -> bool {
        let both = || Some((self.0.get(event.wamid?)?, self.0.get(self.target_of(event)?)?));
        both().is_some_and(|(change, target)| {
            matches!(change.r#type.as_deref(), Some("edit" | "revoke"))
                && (change.direction != target.direction
                    || (change.direction == "inbound" && change.lead_id != target.lead_id))
        })
    }

    fn target_of(&self, event: &Event) -> Option<&str> {
        self.0.get(event.wamid?)?.reply_to.as_deref()
    }
}

impl Leads {
    async fn read(conn: &Conn, events: &[Event<'_>], messages: &Messages) -> QueryResult<Self> {
        let (ids, wamids) =
            (events.iter().filter_map(|event| event.lead_id), messages.0.keys().map(String::as_str));
        let (by_id, by_wamid) =
            in_order!(lookup::leads(conn, ids.collect()), lookup::leads_of_messages(conn, wamids.collect()))?;
        Ok(Self { by_id, by_wamid })
    }
}

/// The caller has written the leads, and has them locked.
pub async fn queue(
    conn: &Conn,
    events: &[Event<'_>],
    messages: Messages,
    audience: &Audience,
) -> anyhow::Result<()> {
    Ok(outbox::add(conn, &write(conn, events, messages, Telling::First).await?, audience).await.map(drop)?)
}

pub async fn write<'a>(
    conn: &Conn,
    events: &[Event<'a>],
    mut messages: Messages,
    telling: Telling,
) -> anyhow::Result<Vec<Outgoing<'a>>> {
    if events.is_empty() {
        return Ok(Vec::new());
    }
    messages.read_targets(conn, events).await?;
    let leads = &Leads::read(conn, events, &messages).await?;
    for (wamid, message) in &mut messages.0 {
        message.lead_id = leads.by_wamid.get(wamid).map(|lead| lead.id);
    }
    let told = events.iter().filter(|event| !messages.is_from_a_stranger(event));
    Ok(told.map(|event| write_out(event, &messages, leads, telling)).collect::<Result<_, _>>()?)
}

/// For events that come from no webhook. It locks the people concerned.
pub async fn announce(conn: &Conn, events: &[Event<'_>]) -> anyhow::Result<()> {
    let wamids: Vec<_> = events.iter().filter_map(|event| event.wamid).collect();
    let concerned = Whom {
        leads: events.iter().filter_map(|event| event.lead_id).collect(),
        keys: events.iter().filter_map(|event| event.party).collect(),
        wamids: wamids.clone(),
        ..Whom::default()
    };
    concerned.hold(conn).await?;
    let messages = Messages::read(conn, wamids).await?;
    queue(conn, events, messages, &Audience::All).await
}

fn write_out<'a>(
    event: &Event<'a>,
    messages: &Messages,
    leads: &Leads,
    telling: Telling,
) -> serde_json::Result<Outgoing<'a>> {
    let own = event.wamid.and_then(|wamid| messages.0.get(wamid));
    let lead = match event.lead_id {
        Some(id) => leads.by_id.get(&id),
        None => event.wamid.and_then(|wamid| leads.by_wamid.get(wamid)),
    };
    let target = || messages.0.get(messages.target_of(event)?);
    let data = Data {
        lead: Some(lead).filter(|_| !matches!(event.particulars, Some(Particulars::Erasure(_)))),
        message: if event.is_amendment { Some(target()) } else { own.map(Some) },
        change: own.filter(|_| event.is_amendment),
        particulars: event.particulars.as_ref(),
    };
    let replayed = telling == Telling::Again;
    let id = if replayed { event.replayed_id()? } else { event.id()? };
    let (timestamp, data) = (event.at.utc().to_rfc3339(), with_numeric_offsets(serde_json::to_value(data)?));
    let payload =
        serde_json::to_string(&Payload { id: &id, r#type: event.kind.name(), timestamp, replayed, data })?;
    Ok(Outgoing {
        id,
        kind: event.kind.name(),
        is_status: event.kind == EventType::MessageStatusChanged,
        turn: turn_of(event),
        payload,
        lead_id: lead.map(|lead| lead.id),
        party: event.party,
        wamid: event.wamid,
        mentions: event
            .cause
            .filter(|_| event.kind == EventType::NoticeReceived)
            .iter()
            .flat_map(|item| &item.keys)
            .collect(),
        ..Outgoing::default()
    })
}

/// A lead's creation goes before all else of theirs, even if another processor has an earlier message in hand.
fn turn_of(event: &Event) -> Option<Arrival> {
    match event.kind {
        EventType::LeadCreated => Some(Arrival { stream_seq: None, received_at: DateTime::UNIX_EPOCH }),
        _ => event.cause.map(Item::arrival_of_body),
    }
}

/// Events spell UTC as `+00:00`, where the API has `Z`, and receivers may compare the text.
fn with_numeric_offsets(mut data: Value) -> Value {
    let rows = data
        .as_object_mut()
        .into_iter()
        .flat_map(|members| members.values_mut())
        .filter_map(Value::as_object_mut);
    for (_, value) in rows.flatten().filter(|(name, _)| name.ends_with("_at")) {
        if let Some(time) = value.as_str().and_then(|text| text.strip_suffix('Z')) {
            *value = [time, "+00:00"].concat().into();
        }
    }
    data
}
