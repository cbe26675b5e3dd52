//! Events waiting for delivery. They are written in the transaction that caused them.

use bustia_rules::item::Arrival;
use bustia_rules::party::{Key, PersonId};
use diesel::prelude::*;
use diesel_async::RunQueryDsl;

use crate::postgres::Conn;
use crate::postgres::schema::outbox;
use crate::postgres::statement::{Statement, statement};
use crate::postgres::types::to_json;
use crate::postgres::wake::WAKE_CHANNEL;

/// Starts the order key of each replayed event.
const REPLAYED: &str = "replay ";

/// The destinations to tell, of those that want an event.
#[derive(Clone, PartialEq)]
pub enum Audience {
    All,
    /// By name.
    Only(Vec<String>),
}

/// An event, written out once for all destinations; or a webhook to forward.
#[derive(Default)]
pub struct Outgoing<'a> {
    pub id: String,
    pub kind: &'static str,
    /// Statuses queue apart, so that a campaign delays nothing else.
    pub is_status: bool,
    /// Its place in its person's order. None stands for now.
    pub turn: Option<Arrival>,
    pub payload: String,
    pub body: Option<&'a [u8]>,
    pub signature: Option<&'a str>,
    /// These four say whom it concerns: for its order, and for export and erasure.
    pub lead_id: Option<PersonId>,
    pub party: Option<&'a Key>,
    pub wamid: Option<&'a str>,
    pub mentions: Vec<&'a Key>,
}

/// The caller has locked the people concerned.
pub async fn add(mut conn: &Conn, events: &[Outgoing<'_>], audience: &Audience) -> QueryResult<usize> {
    if events.is_empty() {
        return Ok(0);
    }
    let only = if let Audience::Only(names) = audience { Some(names.clone()) } else { None };
    with_columns(statement!("add_events").bind("only", only), events)?.execute(&mut conn).await
}

/// For one destination. They queue with campaigns' statuses, and in an order of their own, so that no live event
/// waits behind them.
pub async fn add_replayed(mut conn: &Conn, destination: &str, events: &[Outgoing<'_>]) -> QueryResult<usize> {
    let adding = statement!("add_replayed_events").bind("destination", destination).bind("prefix", REPLAYED);
    with_columns(adding, events)?.execute(&mut conn).await
}

pub async fn replayed_waiting(mut conn: &Conn, destination: &str) -> QueryResult<i64> {
    let waiting = outbox::table
        .filter(outbox::destination.eq(destination))
        .filter(outbox::next_attempt_at.is_not_null());
    waiting.filter(outbox::order_key.like(format!("{REPLAYED}%"))).count().get_result(&mut conn).await
}

fn with_columns<'a>(statement: Statement<'a>, events: &'a [Outgoing<'a>]) -> QueryResult<Statement<'a>> {
    let mentions =
        |event: &Outgoing| (!event.mentions.is_empty()).then(|| to_json(&event.mentions)).transpose();
    Ok(statement
        .column("event_id", events, |event| event.id.as_str())
        .column("type", events, |event| event.kind)
        .column("is_status", events, |event| event.is_status)
        .column("received_at", events, |event| Some(event.turn?.received_at))
        .column("stream_seq", events, |event| event.turn?.stream_seq)
        .column("lead_id", events, |event| event.lead_id)
        .column("wamid", events, |event| event.wamid)
        .column("party", events, |event| event.party)
        .bind("mentions", events.iter().map(mentions).collect::<QueryResult<Vec<_>>>()?)
        .column("payload", events, |event| event.payload.as_str())
        .column("body", events, |event| event.body)
        .column("signature", events, |event| event.signature)
        .bind("channel", WAKE_CHANNEL))
}

/// For leads that are new, or have absorbed another.
pub async fn regroup(mut conn: &Conn, leads: Vec<PersonId>) -> QueryResult<usize> {
    if leads.is_empty() {
        return Ok(0);
    }
    statement!("regroup_events").bind("leads", leads).bind("replayed", REPLAYED).execute(&mut conn).await
}

/// A destination that has yet to hear of a message which its sender has since deleted hears only that.
pub async fn hide_revoked(mut conn: &Conn, revokes: Vec<&str>) -> QueryResult<usize> {
    if revokes.is_empty() {
        return Ok(0);
    }
    statement!("hide_revoked").bind("revokes", revokes).execute(&mut conn).await
}

/// For a lead whose merge has just been undone.
pub async fn take_back(mut conn: &Conn, lead: PersonId) -> QueryResult<usize> {
    statement!("take_back_events").bind("lead", lead).bind("replayed", REPLAYED).execute(&mut conn).await
}
