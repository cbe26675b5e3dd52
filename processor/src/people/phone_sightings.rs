//! The log of what was learnt under a phone alone. If the phone proves to have changed hands, this says what
//! belongs to each holder. Sightings of one day that differ only in their time share a row.

use bustia_rules::digest::Digest;
use bustia_rules::party::Key;
use bustia_rules::profile::Profile;
use bustia_rules::sighting::Sighting;
use bustia_rules::time::{Period, Time};
use diesel::prelude::*;
use diesel_async::RunQueryDsl;

use crate::postgres::Conn;
use crate::postgres::schema::phone_sightings as log;
use crate::postgres::statement::statement;
use crate::postgres::types::{Json, to_json};

pub async fn add(mut conn: &Conn, sightings: &[&Sighting]) -> QueryResult<usize> {
    let rows: Vec<_> = sightings.iter().filter(|sighting| sighting.key.is_phone()).collect();
    if rows.is_empty() {
        return Ok(0);
    }
    let as_of_day = |sighting: &Sighting| to_json(&sighting.profile.as_of(sighting.at.start_of_day()));
    let shapes = rows.iter().map(|sighting| as_of_day(sighting)).collect::<QueryResult<Vec<_>>>()?;
    statement!("log_phone_sightings")
        .column("key", &rows, |sighting| &sighting.key)
        .column("day", &rows, |sighting| sighting.at.start_of_day())
        .column("at", &rows, |sighting| sighting.at)
        .column("digest", &shapes, |shape| Digest::of(&[shape.as_bytes()]).short())
        .column("profile", &shapes, String::as_str)
        .execute(&mut conn)
        .await
}

/// The first and the last of each row.
pub async fn of(mut conn: &Conn, keys: &[Key]) -> QueryResult<Vec<Sighting>> {
    if keys.is_empty() {
        return Ok(Vec::new());
    }
    let rows =
        log::table.filter(log::key.eq_any(keys)).select((log::key, log::at, log::last_at, log::profile));
    let both = |(key, first, last, Json(profile)): (Key, Time, Time, Json<Profile>)| {
        [first, last].map(|at| Sighting {
            key: key.clone(),
            at,
            profile: profile.as_of(at),
            links: Vec::new(),
            is_news: false,
        })
    };
    Ok(rows.load(&mut conn).await?.into_iter().flat_map(both).collect())
}

/// Drops the record that a CRM gave a lead this phone.
pub async fn forget_typed(mut conn: &Conn, key: &Key, period: Period) -> QueryResult<usize> {
    let forgetting = statement!("forget_typed_sightings").bind("key", key);
    forgetting.bind("since", period.since).bind("until", period.until).execute(&mut conn).await
}
