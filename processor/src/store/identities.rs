//! Identities and their profiles. Callers hold [`Lock::People`](super::locks::Lock::People).

use chrono::{DateTime, Utc};
use diesel::QueryResult;

use super::Conn;
use super::sql::{Json, sql, to_json};
use crate::domain::digest::Digest;
use crate::domain::holders::Identity;
use crate::domain::party::Key;
use crate::domain::profile::{Profile, Sighting};
use crate::domain::time::Period;

type Row = (String, DateTime<Utc>, DateTime<Utc>, i64, bool, Json<Profile>);

fn identity((key, since, until, person, is_lead, Json(profile)): Row) -> Identity {
    Identity {
        key: Key(key),
        period: Period { since: since.into(), until: until.into() },
        person,
        is_lead,
        profile,
    }
}

/// Every identity of every person who ever held one of the keys.
pub async fn around(conn: &Conn, keys: Vec<&Key>) -> QueryResult<Vec<Identity>> {
    if keys.is_empty() {
        return Ok(Vec::new());
    }
    let rows = sql("select key, since, until, person, is_lead, profile from bustia.identities
                    where person = any(array(select person from bustia.identities where key = any($1)))");
    Ok(rows.bind(keys).load(conn).await?.into_iter().map(identity).collect())
}

pub async fn of_person(conn: &Conn, person: i64) -> QueryResult<Vec<Identity>> {
    let rows = sql(
        "select key, since, until, person, is_lead, profile from bustia.identities where person = $1 order by key, since",
    );
    Ok(rows.bind(person).load(conn).await?.into_iter().map(identity).collect())
}

/// Ids follow the clock rather than a sequence, which a restore would wind back.
pub async fn last_used_id(conn: &Conn) -> QueryResult<i64> {
    sql("select greatest((extract(epoch from clock_timestamp()) * 1000000)::bigint, max(person)) from bustia.identities")
        .one(conn)
        .await
}

pub async fn save(conn: &Conn, rows: &[&Identity]) -> QueryResult<usize> {
    if rows.is_empty() {
        return Ok(0);
    }
    sql("insert into bustia.identities (key, since, until, person, is_lead, profile)
         select key, since, until, person, is_lead, profile::json
         from unnest($1, $2, $3, $4, $5, $6) batch (key, since, until, person, is_lead, profile)
         on conflict (key, since) do update
         set until = excluded.until, person = excluded.person, is_lead = excluded.is_lead, profile = excluded.profile")
    .column(rows, |row| &row.key)
    .column(rows, |row| row.period.since)
    .column(rows, |row| row.period.until)
    .column(rows, |row| row.person)
    .column(rows, |row| row.is_lead)
    .bind(rows.iter().map(|row| to_json(&row.profile)).collect::<QueryResult<Vec<_>>>()?)
    .execute(conn)
    .await
}

/// Needs no lock: whoever logs a sighting also applies it, later, under the lock.
pub async fn log_phone_sightings(conn: &Conn, sightings: &[&Sighting]) -> QueryResult<usize> {
    let mut rows = Vec::new();
    for sighting in sightings.iter().filter(|sighting| sighting.key.is_phone()) {
        let profile = to_json(&sighting.profile)?;
        rows.push((&sighting.key, sighting.at, Digest::of(&[profile.as_bytes()]).short(), profile));
    }
    if rows.is_empty() {
        return Ok(0);
    }
    rows.sort_unstable();
    sql("insert into bustia.phone_sightings (key, at, digest, profile)
         select key, at, digest, profile::json from unnest($1, $2, $3, $4) batch (key, at, digest, profile)
         on conflict do nothing")
    .column(&rows, |row| row.0)
    .column(&rows, |row| row.1)
    .column(&rows, |row| row.2)
    .column(&rows, |row| row.3.as_str())
    .execute(conn)
    .await
}

pub async fn phone_sightings(conn: &Conn, keys: Vec<&Key>) -> QueryResult<Vec<Sighting>> {
    if keys.is_empty() {
        return Ok(Vec::new());
    }
    let rows: Vec<(String, DateTime<Utc>, Json<Profile>)> =
        sql("select key, at, profile from bustia.phone_sightings where key = any($1)")
            .bind(keys)
            .load(conn)
            .await?;
    let sighting = |(key, at, Json(profile))| Sighting {
        key: Key(key),
        at: From::from(at),
        profile,
        retires_key: false,
        is_news: false,
    };
    Ok(rows.into_iter().map(sighting).collect())
}
