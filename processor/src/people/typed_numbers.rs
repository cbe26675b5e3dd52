//! Reads a number that a person or a program gave. The API, sends, the commands, corrections in SQL and the import all
//! come through here, so they agree on what bare digits mean.

use std::collections::HashSet;

use bustia_rules::party::Key;
use bustia_rules::phone::Phone;
use bustia_rules::typed_phone::{self, Home, Region, Unreadable};
use diesel::prelude::*;
use diesel_async::RunQueryDsl;

use super::leads::KeyRow;
use super::lookup;
use crate::postgres::Conn;
use crate::postgres::schema::business_numbers;
use crate::postgres::statement::statement;

pub async fn note_business_numbers(mut conn: &Conn, phones: &[Phone]) -> QueryResult<usize> {
    let rows: Vec<_> = phones.iter().map(|phone| business_numbers::phone.eq(phone.digits())).collect();
    diesel::insert_into(business_numbers::table)
        .values(rows)
        .on_conflict_do_nothing()
        .execute(&mut conn)
        .await
}

pub async fn home(mut conn: &Conn) -> QueryResult<Home> {
    let digits: Vec<String> = business_numbers::table.select(business_numbers::phone).load(&mut conn).await?;
    Ok(Home::of(&digits.iter().filter_map(|digits| Phone::parse(digits)).collect::<Vec<_>>()))
}

/// Those of the keys that a webhook has named. They are numbers, whatever any numbering plan says.
pub async fn used_by_meta(mut conn: &Conn, keys: &[Key]) -> QueryResult<HashSet<Key>> {
    let used = statement!("used_by_meta").column("key", keys, |key| key);
    Ok(used.load::<KeyRow>(&mut conn).await?.into_iter().map(|row| row.key).collect())
}

/// For a number that will be stored, or written to.
pub async fn read(conn: &Conn, text: &str, region: Option<Region>) -> QueryResult<Result<Phone, Unreadable>> {
    let read = home(conn).await?.read(text, region);
    let Some(as_written) = doubtful(text, &read) else { return Ok(read) };
    let is_used = !used_by_meta(conn, &[Key::phone(&as_written)]).await?.is_empty();
    Ok(if is_used { Ok(as_written) } else { read })
}

/// For a number that names someone. Digits that are stored name their holder, whoever gave them.
pub async fn read_name(
    conn: &Conn,
    text: &str,
    region: Option<Region>,
) -> QueryResult<Result<Key, Unreadable>> {
    let read = home(conn).await?.read(text, region);
    if let Some(key) = doubtful(text, &read).as_ref().map(Key::phone) {
        let is_stored = !lookup::known_keys(conn, std::slice::from_ref(&key)).await?.is_empty();
        // A notice or the stream can hold a number that no table names, and that no plan has.
        if is_stored || (read == Err(Unreadable::Invalid) && region.is_none()) {
            return Ok(Ok(key));
        }
    }
    Ok(read.map(|phone| Key::phone(&phone)))
}

/// The digits of a number that was refused, and that would count if they were known.
pub fn doubtful(text: &str, read: &Result<Phone, Unreadable>) -> Option<Phone> {
    matches!(read, Err(Unreadable::Invalid | Unreadable::NeedsRegion))
        .then(|| typed_phone::as_written(text))
        .flatten()
}
