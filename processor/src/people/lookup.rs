//! Reading leads and messages, always through an index.

use std::collections::{HashMap, HashSet};

use bustia_rules::delivery_status::DeliveryStatus;
use bustia_rules::link::GRACE_DAYS;
use bustia_rules::party::{Key, PersonId};
use bustia_rules::time::Time;
use bustia_rules::wamid::Anatomy;
use chrono::{DateTime, Utc};
use diesel::prelude::*;
use diesel_async::RunQueryDsl;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::conversations::{self, Conversation};
use super::identities::ERASED;
use super::rows::{LeadRow, Message};
use crate::postgres::Conn;
use crate::postgres::functions::coalesce;
use crate::postgres::schema::{identities, leads, message_rows, messages};
use crate::postgres::statement::statement;

#[derive(Serialize, ToSchema)]
pub struct Lead {
    #[serde(flatten)]
    pub row: LeadRow,
    /// Their business-scoped user ids.
    pub user_ids: Vec<String>,
    /// Leads that were merged into this one.
    #[schema(value_type = Vec<i64>)]
    pub merged_ids: Vec<PersonId>,
    /// One for each business number, the latest first.
    pub conversations: Vec<Conversation>,
    /// The latest of theirs.
    pub window_closes_at: Option<DateTime<Utc>>,
}

/// A place in a timeline, which runs newest first.
#[derive(Serialize, Deserialize)]
pub struct MessagePosition {
    pub at: Time,
    pub received_at: DateTime<Utc>,
    pub wamid: String,
}

impl MessagePosition {
    pub fn of(message: &Message) -> Self {
        let at = Time(message.occurred_at.timestamp());
        Self { at, received_at: message.received_at, wamid: message.wamid.clone() }
    }
}

/// Narrows a timeline.
#[derive(Default)]
pub struct Only<'a> {
    pub phone_number_id: Option<&'a str>,
    /// Edits, revokes and reactions.
    pub hides_amendments: bool,
    /// Spares those whose target is not stored, since nothing else would show them.
    pub keeps_strays: bool,
}

#[derive(QueryableByName)]
#[diesel(table_name = message_rows)]
pub struct WamidRow {
    pub wamid: String,
}

#[derive(QueryableByName)]
#[diesel(table_name = identities)]
pub struct Held {
    pub key: Key,
    pub person: PersonId,
}

/// The living lead that an id stands for, following a merge.
pub async fn living(conn: &Conn, id: PersonId) -> QueryResult<Option<LeadRow>> {
    Ok(living_by_id(conn, vec![id]).await?.remove(&id))
}

/// The same for many ids.
pub async fn living_by_id(mut conn: &Conn, ids: Vec<PersonId>) -> QueryResult<HashMap<PersonId, LeadRow>> {
    if ids.is_empty() {
        return Ok(HashMap::new());
    }
    let named = leads::table.filter(leads::id.eq_any(ids));
    let survivors: Vec<(PersonId, PersonId)> =
        named.select((leads::id, coalesce(leads::merged_into, leads::id))).load(&mut conn).await?;
    if survivors.is_empty() {
        return Ok(HashMap::new());
    }
    let surviving = leads::id.eq_any(Vec::from_iter(survivors.iter().map(|(_, survivor)| *survivor)));
    let unerased = leads::table.filter(surviving).filter(leads::erased_at.is_null());
    let rows: Vec<(PersonId, LeadRow)> =
        unerased.select((leads::id, LeadRow::as_select())).load(&mut conn).await?;
    let rows: HashMap<_, _> = rows.into_iter().collect();
    Ok(survivors.into_iter().filter_map(|(id, survivor)| Some((id, rows.get(&survivor)?.clone()))).collect())
}

/// Follows a merge.
pub async fn lead(conn: &Conn, id: PersonId) -> QueryResult<Option<Lead>> {
    let Some(row) = living(conn, id).await? else { return Ok(None) };
    in_full(conn, row).await.map(Some)
}

pub async fn in_full(mut conn: &Conn, row: LeadRow) -> QueryResult<Lead> {
    let keys = identities::table
        .filter(identities::person.eq(row.id))
        .order(identities::key)
        .select(identities::key);
    let user_ids =
        keys.load::<Key>(&mut conn).await?.iter().filter_map(Key::user_id).map(str::to_owned).collect();
    let merged_ids = leads::table
        .filter(leads::merged_into.eq(row.id))
        .order(leads::id)
        .select(leads::id)
        .load(&mut conn)
        .await?;
    let conversations = conversations::of_lead(conn, row.id).await?;
    let window_closes_at = conversations.iter().filter_map(|one| one.window_closes_at).max();
    Ok(Lead { row, user_ids, merged_ids, conversations, window_closes_at })
}

pub async fn leads(mut conn: &Conn, ids: Vec<PersonId>) -> QueryResult<HashMap<PersonId, LeadRow>> {
    if ids.is_empty() {
        return Ok(HashMap::new());
    }
    let rows = leads::table.filter(leads::id.eq_any(ids)).select((leads::id, LeadRow::as_select()));
    Ok(rows.load::<(PersonId, LeadRow)>(&mut conn).await?.into_iter().collect())
}

/// The leads that were merged into any of these.
pub async fn merged_into(mut conn: &Conn, ids: Vec<PersonId>) -> QueryResult<Vec<LeadRow>> {
    leads::table.filter(leads::merged_into.eq_any(ids)).select(LeadRow::as_select()).load(&mut conn).await
}

/// The person who holds a key now.
pub async fn holder(conn: &Conn, key: &Key) -> QueryResult<Option<PersonId>> {
    Ok(holders(conn, vec![key]).await?.into_values().next())
}

/// The same for many keys.
pub async fn holders(mut conn: &Conn, keys: Vec<&Key>) -> QueryResult<HashMap<Key, PersonId>> {
    if keys.is_empty() {
        return Ok(HashMap::new());
    }
    let query = statement!("holders").bind("keys", keys).bind("erased", ERASED).bind("end", Time::END);
    let found = query.bind("grace_hours", 24 * GRACE_DAYS as i32).load::<Held>(&mut conn).await?;
    Ok(found.into_iter().map(|held| (held.key, held.person)).collect())
}

/// Those of the keys that some item has named.
pub async fn known_keys(mut conn: &Conn, keys: &[Key]) -> QueryResult<HashSet<Key>> {
    let held = identities::table.filter(identities::key.eq_any(keys)).select(identities::key);
    let messaged = message_rows::table
        .filter(message_rows::party.eq_any(keys))
        .select(message_rows::party.assume_not_null());
    Ok(held.union(messaged).load::<Key>(&mut conn).await?.into_iter().collect())
}

/// By wamid.
pub async fn messages(mut conn: &Conn, wamids: Vec<&str>) -> QueryResult<HashMap<String, Message>> {
    if wamids.is_empty() {
        return Ok(HashMap::new());
    }
    let rows = messages::table
        .filter(messages::wamid.eq_any(wamids))
        .select(Message::as_select())
        .load(&mut conn)
        .await?;
    Ok(rows.into_iter().map(|row| (row.wamid.clone(), row)).collect())
}

/// By either form of its wamid.
pub async fn message(mut conn: &Conn, wamid: &str) -> QueryResult<Option<Message>> {
    let (is_exact, alias) =
        (message_rows::wamid.eq(wamid), Anatomy::of(wamid).map(|anatomy| anatomy.alias_of_other_form()));
    let forms = message_rows::table.filter(is_exact.or(message_rows::alias.eq(alias))).order(is_exact.desc());
    let stored: Option<String> = forms.select(message_rows::wamid).first(&mut conn).await.optional()?;
    Ok(messages(conn, Vec::from_iter(stored.as_deref())).await?.into_values().next())
}

/// The messages of a person, or of a key that has no person, older than `before`.
pub async fn timeline(
    mut conn: &Conn,
    person: Option<PersonId>,
    key: Option<&Key>,
    before: Option<&MessagePosition>,
    only: Only<'_>,
    limit: i64,
) -> QueryResult<Vec<Message>> {
    let page = statement!("timeline")
        .bind("person", person)
        .bind("key", key)
        .bind("before_time", before.map_or(Time::END, |position| position.at))
        .bind("before_receipt", before.map_or(Time::END.utc(), |position| position.received_at))
        .bind("before_wamid", before.map_or("", |position| position.wamid.as_str()))
        .bind("number", only.phone_number_id)
        .bind("hides_amendments", only.hides_amendments)
        .bind("keeps_strays", only.keeps_strays)
        .bind("limit", limit);
    let page: Vec<WamidRow> = page.load(&mut conn).await?;
    let mut found = messages(conn, page.iter().map(|row| row.wamid.as_str()).collect()).await?;
    Ok(page.iter().filter_map(|row| found.remove(&row.wamid)).collect())
}

pub async fn party_of(mut conn: &Conn, wamid: &str) -> QueryResult<Option<Key>> {
    let party =
        message_rows::table.find(wamid).select(message_rows::party).get_result::<Option<Key>>(&mut conn);
    Ok(party.await.optional()?.flatten())
}

/// Of one of its statuses, else of the webhook that made the row or gave its content.
pub async fn stream_seq(
    mut conn: &Conn,
    wamid: &str,
    status: Option<DeliveryStatus>,
) -> QueryResult<Option<i64>> {
    // Arrays count from 1, and what lies outside one is null.
    let of_status = message_rows::status_seqs.index(status.map_or(0, |status| status as i32 + 1)).nullable();
    let found = message_rows::table.find(wamid).select((of_status, message_rows::stream_seq));
    let (of_status, own): (Option<i64>, _) =
        found.get_result(&mut conn).await.optional()?.unwrap_or_default();
    Ok(of_status.or(own))
}
