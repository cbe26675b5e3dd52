//! What is held under some keys beside their messages, for the console's look-up.

use bustia_rules::party::{Key, PersonId};
use bustia_rules::time::{Period, Time};
use chrono::{DateTime, Utc};
use diesel::prelude::*;
use diesel_async::RunQueryDsl;

use crate::people::identities::ERASED;
use crate::people::leads::KeyRow;
use crate::people::lookup::{self, WamidRow};
use crate::people::rows::Message;
use crate::postgres::Conn;
use crate::postgres::schema::{
    business_numbers, dead_letter_rows as letters, group_status_rows as members, identities, leads, notices,
};
use crate::postgres::statement::statement;
use bustia_rules::phone::Phone;
use bustia_rules::words::Words;
use diesel::dsl::sql;
use diesel::sql_types::{Array, Bool, Bytea, Text};

/// Of each kind, for each key.
pub const LATEST: i64 = 20;

#[derive(Default)]
pub struct Traces {
    /// Each with its id, and its reason.
    pub dead_letters: Vec<(DateTime<Utc>, i64, String)>,
    /// Each with its wamid, the status, and Meta's JSON.
    pub group_statuses: Vec<(DateTime<Utc>, String, String, String)>,
    /// Each with its field.
    pub notices: Vec<(DateTime<Utc>, String)>,
}

pub async fn keys_in_use(mut conn: &Conn, keys: &[Key]) -> QueryResult<Vec<Key>> {
    let used = statement!("keys_in_use").column("keys", keys, |key| key).bind("erased", ERASED);
    Ok(used.load::<KeyRow>(&mut conn).await?.into_iter().map(|row| row.key).collect())
}

#[derive(Queryable)]
pub struct Holder {
    pub person: PersonId,
    pub is_lead: bool,
    pub since: Time,
    pub until: Time,
}

/// Everyone who has had the key and was not erased, the latest first.
pub async fn holders(mut conn: &Conn, of: &Key) -> QueryResult<Vec<Holder>> {
    use identities::{is_lead, key, person, since, table, until};
    let all = table.filter(key.eq(of)).filter(person.ne(ERASED)).order(since.desc());
    all.select((person, is_lead, since, until)).load(&mut conn).await
}

pub async fn is_own_number(mut conn: &Conn, key: &Key) -> QueryResult<bool> {
    let own: Vec<String> = business_numbers::table.select(business_numbers::phone).load(&mut conn).await?;
    Ok(own.iter().filter_map(|digits| Phone::parse(digits)).any(|phone| Key::phone(&phone) == *key))
}

/// Those that hold a text, such as a wamid, each with its reason.
pub async fn dead_letters_with(mut conn: &Conn, text: &str) -> QueryResult<Vec<(i64, String)>> {
    let holds =
        |text: String| sql::<Bool>("position(").bind::<Bytea, _>(text.into_bytes()).sql(" in raw) > 0");
    // Meta escapes its slashes.
    let found = letters::table.filter(holds(text.into()).or(holds(text.replace('/', "\\/"))));
    found.order(letters::id.desc()).limit(LATEST).select((letters::id, letters::reason)).load(&mut conn).await
}

/// The latest living leads whose names hold all the words.
pub async fn leads_named(mut conn: &Conn, words: &Words) -> QueryResult<Vec<PersonId>> {
    let named = sql::<Bool>("concat_ws(' ', name, username, address_book_name) ~ all(")
        .bind::<Array<Text>, _>(words.patterns().collect::<Vec<_>>())
        .sql(")");
    let living = leads::table.filter(leads::merged_into.is_null()).filter(leads::erased_at.is_null());
    living.filter(named).order(leads::id.desc()).limit(LATEST).select(leads::id).load(&mut conn).await
}

/// The wamid, the member and Meta's JSON, for each member of a group whom one of these messages did not reach.
pub async fn failed_members(mut conn: &Conn, wamids: Vec<&str>) -> QueryResult<Vec<(String, Key, String)>> {
    let failed = members::table.filter(members::wamid.eq_any(wamids)).filter(members::status.eq("failed"));
    failed
        .order(members::member)
        .select((members::wamid, members::member, members::payload))
        .load(&mut conn)
        .await
}

/// The edits of these messages and the reactions to them, oldest first.
pub async fn amendments(mut conn: &Conn, wamids: Vec<&str>) -> QueryResult<Vec<Message>> {
    let found: Vec<WamidRow> = statement!("amendments").bind("wamids", wamids).load(&mut conn).await?;
    let mut by_wamid = lookup::messages(conn, found.iter().map(|row| row.wamid.as_str()).collect()).await?;
    Ok(found.iter().filter_map(|row| by_wamid.remove(&row.wamid)).collect())
}

/// The latest first.
pub async fn of(mut conn: &Conn, held: &[(Key, Period)]) -> QueryResult<Traces> {
    let mut all = Traces::default();
    for (key, Period { since, until }) in held {
        let parked = letters::table
            .filter(letters::mentions.contains(vec![key]))
            .filter(letters::occurred_at.between(since, until));
        let parked = parked.order(letters::id.desc()).limit(LATEST).select((
            letters::occurred_at,
            letters::id,
            letters::reason,
        ));
        all.dead_letters.extend(parked.load::<(_, _, _)>(&mut conn).await?);

        let reached =
            members::table.filter(members::member.eq(key)).filter(members::occurred_at.between(since, until));
        let reached = reached.order(members::occurred_at.desc()).limit(LATEST).select((
            members::occurred_at,
            members::wamid,
            members::status,
            members::payload,
        ));
        all.group_statuses.extend(reached.load::<(_, _, _, _)>(&mut conn).await?);

        let told = notices::table
            .filter(notices::mentions.contains(vec![key]))
            .filter(notices::occurred_at.between(since, until));
        let told = told
            .order(notices::occurred_at.desc())
            .limit(LATEST)
            .select((notices::occurred_at, notices::field));
        all.notices.extend(told.load::<(_, _)>(&mut conn).await?);
    }
    tidy(&mut all.dead_letters);
    tidy(&mut all.group_statuses);
    tidy(&mut all.notices);
    Ok(all)
}

/// One item can name two of a person's keys.
fn tidy<T: Ord>(rows: &mut Vec<T>) {
    rows.sort_by(|a, b| b.cmp(a));
    rows.dedup();
}
