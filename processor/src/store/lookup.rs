//! Reading one lead or its messages, always through an index.

use chrono::{DateTime, Utc};
use diesel::QueryResult;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::Conn;
use super::sql::sql;
use crate::domain::party::Key;
use crate::domain::time::Time;
use crate::domain::wamid::Anatomy;

#[derive(Deserialize, Serialize, ToSchema)]
pub struct Lead {
    pub id: i64,
    pub phone: Option<String>,
    pub name: Option<String>,
    pub username: Option<String>,
    /// Their business-scoped user ids.
    pub user_ids: Vec<String>,
    pub status: String,
    pub source: String,
    pub external_id: Option<String>,
    /// Leads that were merged into this one.
    pub merged_ids: Vec<i64>,
    pub ad_id: Option<String>,
    pub ctwa_clid: Option<String>,
    pub marketing_opt_out: bool,
    pub last_inbound_at: Option<DateTime<Utc>>,
    /// When the 24-hour window for free-form replies closes, or closed.
    pub window_closes_at: Option<DateTime<Utc>>,
    pub created_at: DateTime<Utc>,
    pub updated_at: DateTime<Utc>,
}

#[derive(Deserialize, Serialize, ToSchema)]
pub struct Message {
    pub wamid: String,
    pub lead_id: Option<i64>,
    pub phone_number_id: Option<String>,
    pub group_id: Option<String>,
    /// `inbound` or `outbound`.
    pub direction: String,
    /// Null while only statuses are known.
    pub r#type: Option<String>,
    pub body: Option<String>,
    pub reply_to: Option<String>,
    pub occurred_at: DateTime<Utc>,
    pub status: Option<String>,
    pub sent_at: Option<DateTime<Utc>>,
    pub delivered_at: Option<DateTime<Utc>>,
    pub read_at: Option<DateTime<Utc>>,
    pub played_at: Option<DateTime<Utc>>,
    pub failed_at: Option<DateTime<Utc>>,
    pub error_code: Option<i32>,
    pub errors: Value,
    pub pricing: Value,
    pub callback_data: Option<String>,
    pub edited_at: Option<DateTime<Utc>>,
    pub revoked_at: Option<DateTime<Utc>>,
    pub reactions: Option<Vec<String>>,
    pub payload: Value,
}

/// A place in a timeline, which runs newest first.
pub struct Position {
    pub at: Time,
    pub wamid: String,
}

/// Follows a merge.
pub async fn lead(conn: &Conn, id: i64) -> QueryResult<Option<Lead>> {
    let query = sql("select l.*, l.last_inbound_at + interval '24 hours' as window_closes_at,
                            array(select substr(key, 6) from bustia.identities where person = l.id and key ^@ 'user:' order by 1) as user_ids,
                            array(select id from bustia.leads where merged_into = l.id order by 1) as merged_ids
                     from bustia.leads asked join bustia.leads l on l.id = coalesce(asked.merged_into, asked.id)
                     where asked.id = $1 and l.erased_at is null");
    Ok(query.bind(id).records(conn).await?.pop())
}

/// The person who holds a key now. If nobody has written from a retired number since, its last holder.
pub async fn holder(conn: &Conn, key: &Key) -> QueryResult<Option<i64>> {
    let query = sql(
        "select person from bustia.identities where key = $1 and person > 0 order by is_lead desc, since desc limit 1",
    );
    Ok(query.bind(key).load(conn).await?.pop())
}

/// For a number typed without its country code: leads whose phone is one of these.
pub async fn leads_by_keys(conn: &Conn, keys: Vec<&Key>) -> QueryResult<Vec<i64>> {
    sql("select distinct on (key) person from bustia.identities where key = any($1) and is_lead order by key, since desc limit 20")
        .bind(keys)
        .load(conn)
        .await
}

/// By either form of its wamid.
pub async fn message(conn: &Conn, wamid: &str) -> QueryResult<Option<Message>> {
    let query = sql("select * from bustia.messages
                     where wamid = (select wamid from bustia.message_rows where wamid = $1 or alias = $2 order by wamid = $1 desc limit 1)");
    let alias = Anatomy::of(wamid).map(|anatomy| anatomy.alias_of_other_form());
    Ok(query.bind(wamid).bind(alias).records(conn).await?.pop())
}

/// The messages of a person, or of a key that has no person, older than `before`.
pub async fn timeline(
    conn: &Conn,
    person: Option<i64>,
    key: Option<&Key>,
    before: Option<&Position>,
    limit: i64,
) -> QueryResult<Vec<Message>> {
    sql(r#"select * from bustia.messages where wamid = any(array(
               select page.wamid
               from (select key, since, until from bustia.identities where person = $1
                     union all select $2 collate "C", '-infinity', 'infinity' where $1 is null) held,
                    lateral (select wamid, occurred_at from bustia.message_rows
                             where party = key and occurred_at > since and occurred_at <= least(until, $3) and (occurred_at, wamid) < ($3, $4)
                             order by occurred_at desc, wamid desc limit $5) page
               order by occurred_at desc, wamid desc limit $5))
           order by occurred_at desc, wamid desc"#)
    .bind(person)
    .bind(key)
    .bind(before.map_or(Time::END, |position| position.at))
    .bind(before.map_or("", |position| position.wamid.as_str()))
    .bind(limit)
    .records(conn)
    .await
}

pub async fn stream_seq(conn: &Conn, wamid: &str) -> QueryResult<Option<i64>> {
    let found: Vec<Option<i64>> =
        sql("select stream_seq from bustia.message_rows where wamid = $1").bind(wamid).load(conn).await?;
    Ok(found.into_iter().next().flatten())
}
