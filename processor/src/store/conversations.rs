//! The table `conversations`. Its rows are always worked out afresh from the messages, by the function
//! `conversation_of`, so neither order nor a merge needs a rule of its own.

use chrono::{DateTime, Utc};
use diesel::prelude::*;
use diesel_async::RunQueryDsl;
use serde::Serialize;
use utoipa::ToSchema;

use super::Conn;
use super::schema::conversations;
use super::statement::statement;
use crate::domain::party::{Key, PersonId};

#[derive(Queryable, Selectable, Serialize, ToSchema)]
pub struct Conversation {
    /// The business number.
    pub phone_number_id: String,
    pub last_message_at: Option<DateTime<Utc>>,
    pub last_wamid: Option<String>,
    pub last_inbound_at: Option<DateTime<Utc>>,
    /// When the 24-hour window for free-form replies from this number closes, or closed.
    pub window_closes_at: Option<DateTime<Utc>>,
}

/// The conversation of whoever holds the key, if they have a lead.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Touched<'a> {
    pub key: &'a Key,
    pub phone_number_id: &'a str,
}

/// The caller holds the lock on people, and has written the identities. Every conversation of a lead in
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
    theirs.select(Conversation::as_select()).load(&mut conn).await
}
