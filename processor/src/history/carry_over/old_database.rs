//! Reads from an old database what never came from Meta, and writes it into a rebuilt one.

use std::collections::HashMap;

use bustia_rules::message::Rank;
use bustia_rules::party::{Key, PersonId};
use bustia_rules::profile::Source;
use bustia_whatsapp::recorded::Recorded;
use chrono::{DateTime, Utc};
use diesel::dsl::sql;
use diesel::prelude::*;
use diesel::sql_types::Text;
use diesel_async::RunQueryDsl;

use crate::postgres::functions::coalesce;
use crate::postgres::schema::{leads, media, message_rows, send_rows, tokens};
use crate::postgres::statement::statement;
use crate::postgres::{Conn, pipeline};

#[derive(Queryable)]
pub struct OldLead {
    pub id: PersonId,
    pub source: String,
    /// Whether a person or a CRM made it, or set anything on it.
    pub is_touched: bool,
}

#[derive(Queryable)]
struct StoredFile {
    wamid: String,
    position: i16,
    size: Option<i64>,
    sha256: Option<String>,
}

/// Living leads, by id.
pub async fn leads(mut old: &Conn, after: PersonId, limit: i64) -> QueryResult<Vec<OldLead>> {
    let is_touched = (leads::source.eq_any([Source::Import.name(), Source::Api.name()]))
        .or(leads::external_id.is_not_null())
        .or(leads::status.ne("new"))
        .or(leads::pinned.ne(Vec::<&str>::new()));
    let living = leads::table.filter(leads::merged_into.is_null()).filter(leads::erased_at.is_null());
    let page = living.filter(leads::id.gt(after)).order(leads::id).limit(limit);
    page.select((leads::id, leads::source, is_touched)).load(&mut old).await
}

pub async fn count_leads(mut old: &Conn) -> QueryResult<i64> {
    leads::table.filter(leads::merged_into.is_null()).count().get_result(&mut old).await
}

/// From each present id to the one that it gets.
pub async fn renumber(mut new: &Conn, ids: &HashMap<PersonId, PersonId>) -> QueryResult<usize> {
    let renumbering = statement!("renumber_leads").column("present", ids, |(present, _)| *present);
    renumbering.column("wanted", ids, |(_, wanted)| *wanted).execute(&mut new).await
}

/// Each pair is a lead of the old database, and the living lead that it is in the new one.
pub async fn copy_lead_rows(
    mut old: &Conn,
    mut new: &Conn,
    survivors: &[(PersonId, PersonId)],
) -> QueryResult<usize> {
    let ids: Vec<_> = survivors.iter().map(|(id, _)| *id).collect();
    let families = leads::table.filter(leads::id.eq_any(&ids).or(leads::merged_into.eq_any(&ids)));
    let rows: Vec<(PersonId, String)> = families
        .select((coalesce(leads::merged_into, leads::id), sql::<Text>("to_jsonb(leads)::text")))
        .load(&mut old)
        .await?;
    let survivors: HashMap<_, _> = survivors.iter().copied().collect();
    statement!("carry_lead_rows")
        .column("survivor", &rows, |(family, _)| survivors.get(family).copied())
        .column("columns", &rows, |(_, columns)| columns.as_str())
        .execute(&mut new)
        .await
}

/// Those that came through the API, by wamid.
pub async fn recorded_messages(mut old: &Conn, after: &str, limit: i64) -> QueryResult<Vec<Recorded>> {
    use message_rows::{content_rank, occurred_at, party, payload, phone_number_id, wamid};
    let page = message_rows::table.filter(content_rank.eq(Rank::Recorded as i16)).filter(wamid.gt(after));
    let columns = (
        wamid,
        party,
        message_rows::group_id,
        payload.assume_not_null(),
        message_rows::body,
        phone_number_id,
        occurred_at,
    );
    let rows = page.order(wamid).limit(limit).select(columns).load(&mut old).await?;
    let recorded =
        |(id, key, group_id, content, text, number, at): (_, Option<Key>, _, _, _, _, _)| Recorded {
            wamid: id,
            recipient: key.map(Into::into).unwrap_or_default(),
            group_id,
            content,
            text,
            phone_number_id: number,
            sent_at: at,
        };
    Ok(rows.into_iter().map(recorded).collect())
}

/// Says which files are already in the media store, since Meta no longer has most of them.
pub async fn copy_media(mut old: &Conn, mut new: &Conn, at_once: i64) -> QueryResult<usize> {
    use media::{position, sha256, size, state, wamid};
    let (mut after, mut count) = ((String::new(), 0), 0);
    loop {
        let later = wamid.ge(&after.0).and(wamid.gt(&after.0).or(position.gt(after.1)));
        let page =
            media::table.filter(state.eq("stored")).filter(later).order((wamid, position)).limit(at_once);
        let files: Vec<StoredFile> = page.select((wamid, position, size, sha256)).load(&mut old).await?;
        let updates = files.iter().map(|file| {
            diesel::update(media::table.find((&file.wamid, file.position)))
                .set((state.eq("stored"), size.eq(file.size), sha256.eq(&file.sha256)))
                .execute(&mut new)
        });
        count += pipeline::each(updates).await?.iter().sum::<usize>();
        match files.into_iter().next_back() {
            Some(last) => after = (last.wamid, last.position),
            None => return Ok(count),
        }
    }
}

pub async fn copy_sends(mut old: &Conn, mut new: &Conn, at_once: i64) -> QueryResult<usize> {
    let (mut after, mut count) = (String::new(), 0);
    loop {
        let page = send_rows::table.filter(send_rows::id.gt(&after)).order(send_rows::id).limit(at_once);
        let rows: Vec<(String, String)> =
            page.select((send_rows::id, sql::<Text>("to_jsonb(send_rows)::text"))).load(&mut old).await?;
        statement!("carry_sends")
            .column("columns", &rows, |(_, columns)| columns.as_str())
            .execute(&mut new)
            .await?;
        count += rows.len();
        match rows.into_iter().next_back() {
            Some((last, _)) => after = last,
            None => return Ok(count),
        }
    }
}

#[derive(Queryable, Selectable, Insertable)]
#[diesel(table_name = tokens)]
struct Token {
    name: String,
    hash: Vec<u8>,
    scopes: Vec<String>,
    created_at: DateTime<Utc>,
}

pub async fn copy_tokens(mut old: &Conn, mut new: &Conn) -> QueryResult<usize> {
    let all: Vec<Token> = tokens::table.select(Token::as_select()).load(&mut old).await?;
    diesel::insert_into(tokens::table).values(&all).on_conflict_do_nothing().execute(&mut new).await?;
    Ok(all.len())
}
