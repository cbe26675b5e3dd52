//! Identities and their profiles. Callers have locked the people whom they change.

use bustia_rules::holders::{Holding, Identity};
use bustia_rules::party::{Key, PersonId};
use bustia_rules::profile::Profile;
use bustia_rules::time::{Period, Time};
use chrono::{DateTime, Utc};
use diesel::dsl::max;
use diesel::prelude::*;
use diesel_async::RunQueryDsl;

use crate::postgres::functions::clock_timestamp;
use crate::postgres::schema::identities;
use crate::postgres::statement::statement;
use crate::postgres::types::{Json, to_json};
use crate::postgres::{Conn, pipeline};

/// Stored in place of the person of an identity whose holder was erased.
pub const ERASED: PersonId = PersonId(-1);

#[derive(Queryable, Selectable)]
#[diesel(table_name = identities)]
struct Row {
    key: Key,
    since: Time,
    until: Time,
    person: PersonId,
    is_lead: bool,
    profile: Json<Profile>,
}

impl From<Row> for Identity {
    fn from(Row { key, since, until, person, is_lead, profile: Json(profile) }: Row) -> Self {
        Self {
            key,
            period: Period { since, until },
            person: (person != ERASED).then_some(person),
            is_lead,
            profile,
        }
    }
}

/// Every identity of every person who ever held one of the keys.
pub async fn around(mut conn: &Conn, keys: &[&Key]) -> QueryResult<Vec<Identity>> {
    if keys.is_empty() {
        return Ok(Vec::new());
    }
    let named = diesel::alias!(identities as named);
    let holders =
        named.filter(named.field(identities::key).eq_any(keys)).select(named.field(identities::person));
    let rows = identities::table.filter(identities::person.eq_any(holders)).select(Row::as_select());
    Ok(rows.load(&mut conn).await?.into_iter().map(Identity::from).collect())
}

pub async fn of_keys(mut conn: &Conn, keys: Vec<&Key>) -> QueryResult<Vec<Identity>> {
    if keys.is_empty() {
        return Ok(Vec::new());
    }
    let rows = identities::table.filter(identities::key.eq_any(keys)).select(Row::as_select());
    Ok(rows.load(&mut conn).await?.into_iter().map(Identity::from).collect())
}

pub async fn of_person(mut conn: &Conn, person: PersonId) -> QueryResult<Vec<Identity>> {
    let rows =
        identities::table.filter(identities::person.eq(person)).order((identities::key, identities::since));
    Ok(rows.select(Row::as_select()).load(&mut conn).await?.into_iter().map(Identity::from).collect())
}

pub async fn of_people(mut conn: &Conn, people: Vec<PersonId>) -> QueryResult<Vec<Identity>> {
    let rows = identities::table.filter(identities::person.eq_any(people)).select(Row::as_select());
    Ok(rows.load(&mut conn).await?.into_iter().map(Identity::from).collect())
}

/// The time in microseconds, or the highest id if that is ahead of it.
pub async fn last_used_id(mut conn: &Conn) -> QueryResult<PersonId> {
    let highest = identities::table.select(max(identities::person)).single_value();
    let (now, highest): (DateTime<Utc>, Option<i64>) =
        diesel::select((clock_timestamp(), highest)).get_result(&mut conn).await?;
    Ok(PersonId(now.timestamp_micros().max(highest.unwrap_or_default())))
}

pub async fn save(mut conn: &Conn, rows: &[&Identity]) -> QueryResult<usize> {
    if rows.is_empty() {
        return Ok(0);
    }
    statement!("save_identities")
        .column("key", rows, |row| &row.key)
        .column("since", rows, |row| row.period.since)
        .column("until", rows, |row| row.period.until)
        .column("person", rows, |row| row.person.unwrap_or(ERASED))
        .column("is_lead", rows, |row| row.is_lead)
        .bind("profile", rows.iter().map(|row| to_json(&row.profile)).collect::<QueryResult<Vec<_>>>()?)
        .execute(&mut conn)
        .await
}

pub async fn delete(mut conn: &Conn, rows: &[Holding]) -> QueryResult<()> {
    let deletes = rows.iter().map(|row| diesel::delete(identities::table.find((&row.key, row.period.since))));
    pipeline::each(deletes.map(|delete| delete.execute(&mut conn))).await.map(drop)
}

/// The period of a key that has not ended.
pub async fn open_period(mut conn: &Conn, key: &Key) -> QueryResult<Period> {
    let open = identities::table.filter(identities::key.eq(key)).filter(identities::until.eq(Time::END));
    let stored = open.select((identities::since, identities::until)).first(&mut conn).await.optional()?;
    Ok(stored.unwrap_or(Period::ALWAYS))
}
