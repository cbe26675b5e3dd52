//! Writes each event out as JSON, once, with the lead and the message that it is about.

use std::collections::HashMap;

use bustia_rules::event::{Event, EventType, Particulars};
use bustia_rules::item::{Arrival, Item};
use bustia_rules::party::PersonId;
use chrono::DateTime;
use diesel::QueryResult;
use itertools::Itertools;
use serde::Serialize;

use super::offsets;
use super::outbox::{self, Audience, Outgoing};
use crate::people::lookup;
use crate::people::person_locks::Whom;
use crate::people::rows::{LeadRow, Message};
use crate::postgres::Conn;

#[derive(Serialize)]
struct Payload<'a> {
    id: &'a str,
    r#type: &'static str,
    timestamp: String,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    replayed: bool,
    data: Data<'a>,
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

/// The messages that events show, by wamid. Each is read once, however many events show it.
pub struct Messages(HashMap<String, Message>);

impl Messages {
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

    fn lead_of(&self, event: &Event) -> Option<PersonId> {
        event.lead_id.or_else(|| self.0.get(event.wamid?)?.lead_id)
    }

    fn target_of(&self, event: &Event) -> Option<&str> {
        self.0.get(event.wamid?)?.reply_to.as_deref()
    }
}

/// The caller has written the leads, and has them locked.
pub async fn queue(conn: &Conn, events: &[Event<'_>], audience: &Audience) -> anyhow::Result<()> {
    Ok(outbox::add(conn, &write(conn, events, Telling::First).await?, audience).await.map(drop)?)
}

pub async fn write<'a>(
    conn: &Conn,
    events: &[Event<'a>],
    telling: Telling,
) -> anyhow::Result<Vec<Outgoing<'a>>> {
    let mut messages = Messages::read(conn, events.iter().filter_map(|event| event.wamid).collect()).await?;
    messages.read_targets(conn, events).await?;
    let lead_ids = events.iter().filter_map(|event| messages.lead_of(event)).sorted_unstable().dedup();
    let leads = lookup::leads(conn, lead_ids.collect()).await?;
    let told = events.iter().filter(|event| !messages.is_from_a_stranger(event));
    Ok(told.map(|event| write_out(event, &messages, &leads, telling)).collect::<Result<_, _>>()?)
}

/// For events that come from no webhook. It locks the people concerned.
pub async fn announce(conn: &Conn, events: &[Event<'_>]) -> anyhow::Result<()> {
    let concerned = Whom {
        leads: events.iter().filter_map(|event| event.lead_id).collect(),
        keys: events.iter().filter_map(|event| event.party).collect(),
        wamids: events.iter().filter_map(|event| event.wamid).collect(),
        ..Whom::default()
    };
    concerned.hold(conn).await?;
    queue(conn, events, &Audience::All).await
}

fn write_out<'a>(
    event: &Event<'a>,
    messages: &Messages,
    leads: &HashMap<PersonId, LeadRow>,
    telling: Telling,
) -> serde_json::Result<Outgoing<'a>> {
    let own = event.wamid.and_then(|wamid| messages.0.get(wamid));
    let lead = messages.lead_of(event).and_then(|id| leads.get(&id));
    let target = || messages.0.get(messages.target_of(event)?);
    let data = Data {
        lead: Some(lead).filter(|_| !matches!(event.particulars, Some(Particulars::Erasure(_)))),
        message: if event.is_amendment { Some(target()) } else { own.map(Some) },
        change: own.filter(|_| event.is_amendment),
        particulars: event.particulars.as_ref(),
    };
    let replayed = telling == Telling::Again;
    let id = if replayed { event.replayed_id()? } else { event.id()? };
    let timestamp = event.at.utc().to_rfc3339();
    let payload =
        offsets::to_string(&Payload { id: &id, r#type: event.kind.name(), timestamp, replayed, data })?;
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
