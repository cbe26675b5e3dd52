//! Writes what ingest derived into `leads`, leaving alone whatever a person or a CRM set.

use std::collections::HashMap;
use std::sync::LazyLock;

use diesel::QueryResult;

use super::Conn;
use super::sql::sql;
use crate::domain::party::Key;
use crate::domain::people::Person;
use crate::domain::profile::{Dated, Source};
use crate::domain::time::Time;

const PINNABLE: [&str; 6] = ["phone", "name", "username", "ad_id", "ctwa_clid", "marketing_opt_out"];
const DERIVED: [&str; 3] = ["address_book_name", "last_inbound_at", "created_at"];

static UPSERT: LazyLock<String> = LazyLock::new(|| {
    let unless_pinned = PINNABLE.map(|column| {
        format!("case when '{column}' = any(l.pinned) then l.{column} else excluded.{column} end")
    });
    let values =
        [unless_pinned.join(", "), DERIVED.map(|column| format!("excluded.{column}")).join(", ")].join(", ");
    let columns = [PINNABLE.as_slice(), &DERIVED].concat();
    format!(
        "insert into bustia.leads as l (id, source, {columns})
         select * from unnest($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)
         on conflict (id) do update set ({columns}, updated_at, revision) = ({values}, now(), l.revision + 1)
         where ({values}) is distinct from (l.{current})
         returning id",
        current = columns.join(", l."),
        columns = columns.join(", "),
    )
});

/// Returns the ids of the leads that were created or changed.
pub async fn save(conn: &Conn, people: &[&Person]) -> QueryResult<Vec<i64>> {
    fn value<T>(fact: &Option<Dated<T>>) -> Option<&T> {
        fact.as_ref().map(|Dated(.., value)| value)
    }
    fn address_book_name(person: &Person) -> Option<&str> {
        value(&person.profile.address_book_name)?.as_deref()
    }
    if people.is_empty() {
        return Ok(Vec::new());
    }
    sql(&UPSERT)
        .column(people, |person| person.id)
        .column(people, |person| person.profile.source.unwrap_or(Source::Whatsapp).name())
        .column(people, |person| Some(value(&person.profile.phone)?.digits()))
        .column(people, |person| {
            value(&person.profile.name).map(String::as_str).or(address_book_name(person))
        })
        .column(people, |person| value(&person.profile.username).map(String::as_str))
        .column(people, |person| person.profile.ad.as_ref()?.id.as_deref())
        .column(people, |person| person.profile.ad.as_ref()?.click.as_deref())
        .column(people, |person| person.profile.is_opted_out())
        .column(people, |person| address_book_name(person))
        .column(people, |person| person.profile.last_inbound)
        .column(people, |person| person.profile.first_contact.unwrap_or_else(Time::now))
        .load(conn)
        .await
}

/// Each lead's place in the order of survival: one that a CRM knows, else the one created first.
pub async fn standing(conn: &Conn, ids: Vec<i64>) -> QueryResult<HashMap<i64, usize>> {
    if ids.is_empty() {
        return Ok(HashMap::new());
    }
    let ordered = sql(
        "select id from bustia.leads where id = any($1) order by external_id is null, source not in ('import', 'api'), id",
    );
    Ok(ordered.bind(ids).load::<i64>(conn).await?.into_iter().zip(0..).collect())
}

/// The absorbed lead stays as a row. What a person set on it passes to the survivor, unless that has its own.
pub async fn absorb(conn: &Conn, survivor: i64, absorbed: i64) -> QueryResult<()> {
    let inherited = PINNABLE.map(|column| {
        format!("{column} = case when '{column}' = any(a.pinned) and '{column}' <> all(s.pinned) then a.{column} else s.{column} end")
    });
    let inherit = format!(
        "update bustia.leads s
         set {}, pinned = array(select distinct unnest(s.pinned || a.pinned) order by 1),
             status = case s.status when 'new' then a.status else s.status end,
             updated_at = now(), revision = s.revision + 1
         from bustia.leads a where s.id = $1 and a.id = $2",
        inherited.join(", ")
    );
    // Those merged into it before move too, so that `merged_into` is always a living lead.
    let point = "update bustia.leads set merged_into = $1, updated_at = now(), revision = revision + 1 where id = $2 or merged_into = $2";
    let run = |statement| sql(statement).bind(survivor).bind(absorbed).execute(conn);
    futures_util::try_join!(run(&inherit), run(point)).map(drop)
}

/// The keys whose holder's lead another transaction has locked.
pub async fn locked_among(conn: &Conn, keys: Vec<&Key>) -> QueryResult<Vec<Key>> {
    let locked = sql("with held as (select key, person from bustia.identities where key = any($1) and is_lead),
                           free as (select id from bustia.leads where id = any(array(select person from held))
                                    for no key update skip locked)
                      select key from held join bustia.leads on id = person where id not in (select id from free)");
    Ok(locked.bind(keys).load::<String>(conn).await?.into_iter().map(Key).collect())
}
