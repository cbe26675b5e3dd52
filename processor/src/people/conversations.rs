//! The table `conversations`. A new message moves its conversation forward. After anything that could move one back,
//! such as a merge, the function `conversation_of` works it out afresh from the messages.

pub use bustia_rules::conversation::Conversation;
use bustia_rules::message::{Direction, Merged};
use bustia_rules::party::{Key, PersonId};
use chrono::{DateTime, Utc};
use diesel::prelude::*;
use diesel_async::RunQueryDsl;
use serde::{Deserialize, Serialize};

use crate::postgres::Conn;
use crate::postgres::functions::handled_by;
use crate::postgres::schema::conversations;
use crate::postgres::statement::statement;

/// The columns of a [`Conversation`].
#[diesel::dsl::auto_type(no_type_alias)]
fn shown() -> _ {
    let handler: handled_by<conversations::lead_id, conversations::phone_number_id> =
        handled_by(conversations::lead_id, conversations::phone_number_id);
    (
        conversations::phone_number_id,
        conversations::last_message_at,
        conversations::last_wamid,
        conversations::last_inbound_at,
        conversations::window_closes_at,
        handler,
    )
}

/// A place in the list of all conversations.
#[derive(Clone, Queryable, Serialize, Deserialize)]
pub struct ConversationPosition {
    pub at: DateTime<Utc>,
    pub lead_id: PersonId,
    pub phone_number_id: String,
}

/// The conversation of whoever holds the key, if they have a lead.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Touched<'a> {
    pub key: &'a Key,
    pub phone_number_id: &'a str,
}

/// What a transaction did to conversations.
#[derive(Default)]
pub struct Changes<'a> {
    pub new_messages: Vec<&'a Merged<'a>>,
    pub touched: Vec<Touched<'a>>,
}

/// The caller has locked these people, and has written the identities. Its rules are those of `conversation_of`.
/// A new lead also gets whatever was stored under its keys before, such as a campaign.
pub async fn advance(
    mut conn: &Conn,
    new_messages: &[&Merged<'_>],
    new_leads: Vec<PersonId>,
) -> QueryResult<usize> {
    if new_messages.is_empty() && new_leads.is_empty() {
        return Ok(0);
    }
    let is_from_customer = |row: &Merged| {
        row.is_live && row.content().is_some_and(|content| content.direction == Direction::Inbound)
    };
    statement!("advance_conversations")
        .column("wamid", new_messages, |row| row.wamid())
        .column("party", new_messages, |row| row.party.filter(|_| row.group_id.is_none()))
        .column("number", new_messages, |row| row.phone_number_id)
        .column("type", new_messages, |row| row.content().map_or("", |content| content.kind.as_str()))
        .column("occurred_at", new_messages, |row| row.best.occurred_at)
        .column("received_at", new_messages, |row| row.received_at)
        .column("is_from_customer", new_messages, |row| is_from_customer(row))
        .bind("new_leads", new_leads)
        .execute(&mut conn)
        .await
}

/// The same, for those that must be worked out afresh. Every conversation of a lead in
/// `regrouped` is worked out.
pub async fn refresh(
    mut conn: &Conn,
    touched: &[Touched<'_>],
    regrouped: Vec<PersonId>,
) -> QueryResult<usize> {
    if touched.is_empty() && regrouped.is_empty() {
        return Ok(0);
    }
    statement!("refresh_conversations")
        .column("key", touched, |one| one.key)
        .column("number", touched, |one| one.phone_number_id)
        .bind("regrouped", regrouped)
        .execute(&mut conn)
        .await
}

/// The latest first.
pub async fn of_lead(mut conn: &Conn, id: PersonId) -> QueryResult<Vec<Conversation>> {
    use conversations::{last_message_at, lead_id, phone_number_id, table};
    let theirs = table.filter(lead_id.eq(id)).order((last_message_at.desc().nulls_last(), phone_number_id));
    theirs.select(shown()).load(&mut conn).await
}

pub async fn find(conn: &Conn, id: PersonId, number: &str) -> QueryResult<Option<Conversation>> {
    Ok(of_lead(conn, id).await?.into_iter().find(|conversation| conversation.phone_number_id == number))
}

/// Those that have a message and come after `place`, the latest first.
pub async fn latest(
    mut conn: &Conn,
    number: Option<&str>,
    place: Option<&ConversationPosition>,
    limit: i64,
) -> QueryResult<Vec<(ConversationPosition, Conversation)>> {
    use conversations::{last_message_at, lead_id, phone_number_id, table};
    let mut page = table.filter(last_message_at.is_not_null()).into_boxed();
    if let Some(number) = number {
        page = page.filter(phone_number_id.eq(number));
    }
    if let Some(place) = place {
        let later_in_tie = lead_id
            .lt(place.lead_id)
            .or(lead_id.eq(place.lead_id).and(phone_number_id.lt(&place.phone_number_id)));
        page =
            page.filter(last_message_at.le(place.at)).filter(last_message_at.lt(place.at).or(later_in_tie));
    }
    let page = page.order((last_message_at.desc(), lead_id.desc(), phone_number_id.desc())).limit(limit);
    page.select(((last_message_at.assume_not_null(), lead_id, phone_number_id), shown()))
        .load(&mut conn)
        .await
}
