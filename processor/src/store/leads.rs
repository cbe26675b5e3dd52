//! Writes what ingest derived into `leads`, leaving alone whatever a person or a CRM set.

use std::collections::HashMap;

use diesel::dsl::now;
use diesel::prelude::*;
use diesel_async::RunQueryDsl;

use super::schema::{identities, leads};
use super::statement::statement;
use super::{Conn, in_order};
use crate::domain::party::{Key, PersonId};
use crate::domain::people::Person;
use crate::domain::profile::{Dated, Source};
use crate::domain::time::Time;

#[derive(QueryableByName)]
#[diesel(table_name = leads)]
pub(super) struct IdRow {
    pub id: PersonId,
}

#[derive(QueryableByName)]
#[diesel(table_name = identities)]
pub(super) struct KeyRow {
    pub key: Key,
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
        .column("marketing_opt_out", people, |person| person.profile.is_opted_out())
        .column("address_book_name", people, |person| address_book_name(person))
        .column("last_inbound_at", people, |person| person.profile.last_inbound)
        .column("created_at", people, |person| person.profile.first_contact.unwrap_or_else(Time::now));
    Ok(upsert.load::<IdRow>(&mut conn).await?.into_iter().map(|row| row.id).collect())
}

/// Each lead's place in the order of survival: one that a CRM knows, else the one created first.
pub async fn standing(mut conn: &Conn, ids: Vec<PersonId>) -> QueryResult<HashMap<PersonId, usize>> {
    if ids.is_empty() {
        return Ok(HashMap::new());
    }
    let is_not_from_a_crm = leads::source.ne_all([Source::Import.name(), Source::Api.name()]);
    let ordered = leads::table.filter(leads::id.eq_any(ids)).order((
        leads::external_id.is_null(),
        is_not_from_a_crm,
        leads::id,
    ));
    Ok(ordered.select(leads::id).load::<PersonId>(&mut conn).await?.into_iter().zip(0..).collect())
}

/// The absorbed lead stays as a row.
pub async fn absorb(conn: &Conn, survivor: PersonId, absorbed: PersonId) -> QueryResult<()> {
    let inherit = statement!("inherit_from_lead").bind("survivor", survivor).bind("absorbed", absorbed);
    // Those merged into it before move too, so that `merged_into` is always a living lead.
    let point = diesel::update(
        leads::table.filter(leads::id.eq(absorbed).or(leads::merged_into.eq(absorbed))),
    )
    .set((
        leads::merged_into.eq(survivor),
        leads::updated_at.eq(now),
        leads::revision.eq(leads::revision + 1),
    ));
    let (mut first, mut second) = (conn, conn);
    in_order!(inherit.execute(&mut first), point.execute(&mut second)).map(drop)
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
