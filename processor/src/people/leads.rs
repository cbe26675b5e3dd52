//! Writes what ingest derived into `leads`, leaving alone whatever a person or a CRM set.

use std::collections::HashMap;

use bustia_rules::party::{Key, PersonId};
use bustia_rules::people::Person;
use bustia_rules::profile::{Dated, Source};
use bustia_rules::time::Time;
use diesel::prelude::*;
use diesel_async::RunQueryDsl;

use crate::postgres::Conn;
use crate::postgres::schema::{identities, leads};
use crate::postgres::statement::statement;

#[derive(QueryableByName)]
#[diesel(table_name = leads)]
pub struct IdRow {
    pub id: PersonId,
}

#[derive(QueryableByName)]
#[diesel(table_name = identities)]
pub struct KeyRow {
    pub key: Key,
}

#[derive(QueryableByName)]
#[diesel(table_name = leads)]
struct Weighed {
    id: PersonId,
    #[diesel(sql_type = diesel::sql_types::Bool)]
    is_changed: bool,
}

/// Returns the ids of the leads that were created or changed.
pub async fn save(mut conn: &Conn, people: &[&Person]) -> QueryResult<Vec<PersonId>> {
    fn value<T>(fact: &Option<Dated<T>>) -> Option<&T> {
        fact.as_ref().map(|Dated(.., value)| value)
    }
    fn address_book_name(person: &Person) -> Option<&str> {
        value(&person.profile.address_book_name)?.as_deref()
    }
    if people.is_empty() {
        return Ok(Vec::new());
    }
    let upsert = statement!("save_leads")
        .column("id", people, |person| person.id)
        .column("source", people, |person| person.profile.source.unwrap_or(Source::Whatsapp).name())
        .column("phone", people, |person| Some(value(&person.profile.phone)?.digits()))
        .column("name", people, |person| {
            value(&person.profile.name).map(String::as_str).or(address_book_name(person))
        })
        .column("username", people, |person| value(&person.profile.username).map(String::as_str))
        .column("ad_id", people, |person| person.profile.ad.as_ref()?.id.as_deref())
        .column("ctwa_clid", people, |person| person.profile.ad.as_ref()?.click.as_deref())
        .column("last_ad_id", people, |person| person.profile.last_ad()?.id.as_deref())
        .column("last_ctwa_clid", people, |person| person.profile.last_ad()?.click.as_deref())
        .column("last_ad_at", people, |person| Some(person.profile.last_ad()?.at))
        .column("marketing_opt_out", people, |person| person.profile.is_opted_out())
        .column("address_book_name", people, |person| address_book_name(person))
        .column("last_inbound_at", people, |person| person.profile.last_inbound)
        .column("created_at", people, |person| person.profile.first_contact.unwrap_or_else(Time::now));
    Ok(upsert.load::<IdRow>(&mut conn).await?.into_iter().map(|row| row.id).collect())
}

/// Weighs each person's latest choice about marketing against what a CRM has pinned. Returns, for each lead
/// that has such a pin, whether the choice changed the lead.
pub async fn weigh_choices(
    mut conn: &Conn,
    choices: &[(PersonId, &Dated<bool>)],
) -> QueryResult<HashMap<PersonId, bool>> {
    if choices.is_empty() {
        return Ok(HashMap::new());
    }
    let weighing = statement!("weigh_choices")
        .column("id", choices, |(id, _)| *id)
        .column("at", choices, |(_, Dated(_, at, _))| *at)
        .column("is_stop", choices, |(_, Dated(.., is_stop))| *is_stop);
    Ok(weighing.load::<Weighed>(&mut conn).await?.into_iter().map(|row| (row.id, row.is_changed)).collect())
}

/// The keys whose holder's lead another transaction has locked.
pub async fn locked_among(mut conn: &Conn, keys: Vec<&Key>) -> QueryResult<Vec<Key>> {
    Ok(statement!("locked_keys")
        .bind("keys", keys)
        .load::<KeyRow>(&mut conn)
        .await?
        .into_iter()
        .map(|row| row.key)
        .collect())
}
