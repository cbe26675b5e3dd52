//! Writes one turn.

use bustia_rules::conversation::BOT;
use bustia_rules::event::{Event, EventType, Particulars};
use bustia_rules::item::Record;
use bustia_rules::message::Direction;
use bustia_rules::party::{Party, PersonId};
use bustia_rules::send::SendInfo;
use bustia_rules::time::Time;
use bustia_whatsapp::recorded::Recorded;
use diesel::prelude::*;
use diesel_async::RunQueryDsl;

use super::Burst;
use crate::ingest::Audience;
use crate::ingest::announce::payloads;
use crate::media::queries::with_files;
use crate::people::conversations;
use crate::people::lookup::{self, Only};
use crate::people::rows::Message;
use crate::postgres::Conn;
use crate::postgres::schema::{send_rows, turn_messages};
use crate::postgres::statement::statement;
use crate::sends;

const HISTORY_LENGTH: usize = 20;

#[derive(QueryableByName)]
#[diesel(table_name = send_rows)]
struct Unsent {
    id: String,
}

/// The caller has locked the lead. Another processor may have made the turn meanwhile, or staff may have taken over.
pub async fn make(mut conn: &Conn, burst: &Burst) -> anyhow::Result<()> {
    use turn_messages::{destination, table, wamid};
    let number = burst.phone_number_id.as_str();
    // After a merge or a split the burst is found again, under its new lead.
    let found = lookup::messages(conn, burst.wamids.iter().map(String::as_str).collect()).await?;
    let mut messages: Vec<_> =
        found.into_values().filter(|message| message.lead_id == Some(burst.lead_id)).collect();
    let own = table.filter(destination.eq(&burst.destination));
    let noted =
        own.filter(wamid.eq_any(messages.iter().map(|message| message.wamid.clone()).collect::<Vec<_>>()));
    let taken: Vec<String> = diesel::delete(noted).returning(wamid).load(&mut conn).await?;
    messages.retain(|message| taken.contains(&message.wamid));
    messages.sort_by_key(place_of);

    let conversation = conversations::find(conn, burst.lead_id, number).await?;
    let Some(conversation) = conversation.filter(|it| it.handled_by == BOT && !messages.is_empty()) else {
        return Ok(());
    };
    let history = history(conn, burst, &taken).await?;
    let turn = Particulars::Turn {
        conversation,
        messages: serde_json::to_value(with_files(conn, messages).await?)?,
        history: serde_json::to_value(with_files(conn, history).await?)?,
    };
    let event = Event {
        lead_id: Some(burst.lead_id),
        particulars: Some(turn),
        ..Event::new(EventType::TurnReady, Time::now())
    };
    payloads::queue(conn, &[event], &Audience::Only(vec![burst.destination.clone()])).await
}

/// All that was said apart from the turn and the next. That includes a reply which crossed the turn's messages.
async fn history(mut conn: &Conn, burst: &Burst, of_turn: &[String]) -> anyhow::Result<Vec<Message>> {
    use turn_messages::{destination, table, wamid};
    let (lead, number) = (burst.lead_id, burst.phone_number_id.as_str());
    let only = Only { phone_number_id: Some(number), hides_amendments: true, keeps_strays: false };
    // Twice the length leaves room for those that are left out.
    let limit = (of_turn.len() + 2 * HISTORY_LENGTH) as i64;
    let mut history = lookup::timeline(conn, Some(lead), None, None, only, limit).await?;
    let wamids: Vec<_> = history.iter().map(|message| message.wamid.clone()).collect();
    let next = table.filter(destination.eq(&burst.destination)).filter(wamid.eq_any(wamids));
    let of_next: Vec<String> = next.select(wamid).load(&mut conn).await?;
    history.retain(|message| {
        let is_told = of_turn.contains(&message.wamid) || of_next.contains(&message.wamid);
        !is_told && message.group_id.is_none() && message.r#type.is_some()
    });
    history.reverse();

    let unsent =
        statement!("unsent").bind("lead", lead).bind("number", number).bind("limit", HISTORY_LENGTH as i64);
    let unsent: Vec<Unsent> = unsent.load(&mut conn).await?;
    for send in sends::queries::shown(conn, unsent.iter().map(|send| send.id.as_str()).collect()).await? {
        if history.iter().all(|message| Some(&message.wamid) != send.wamid.as_ref()) {
            history.extend(as_message(send, lead));
        }
    }
    Ok(history.split_off(history.len().saturating_sub(HISTORY_LENGTH)))
}

fn place_of(message: &Message) -> impl Ord + use<> {
    (message.occurred_at, message.received_at, message.wamid.clone())
}

/// The send's id stands in for the wamid that it has yet to get.
fn as_message(send: SendInfo, lead: PersonId) -> Option<Message> {
    let (wamid, payload) = (send.wamid.unwrap_or(send.id), send.content?);
    let recorded = Recorded {
        wamid: wamid.clone(),
        recipient: Party::default(),
        group_id: None,
        text: None,
        content: payload.clone(),
        phone_number_id: send.phone_number_id.clone(),
        sent_at: send.created_at.into(),
    };
    let Record::Message(item) = recorded.into_item().record else { return None };
    let content = item.content?;
    Some(Message {
        wamid,
        lead_id: Some(lead),
        phone_number_id: send.phone_number_id,
        direction: Direction::Outbound.name().into(),
        r#type: Some(content.kind),
        body: content.body,
        occurred_at: send.created_at,
        received_at: send.created_at,
        status: Some(send.state),
        author: send.author,
        payload: Some(payload),
        ..Message::default()
    })
}
