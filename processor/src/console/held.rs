//! What is held under some keys beside their messages, for the console's look-up.

use bustia_rules::party::Key;
use bustia_rules::time::Period;
use chrono::{DateTime, Utc};
use diesel::prelude::*;
use diesel_async::RunQueryDsl;

use crate::people::identities::ERASED;
use crate::people::leads::KeyRow;
use crate::postgres::Conn;
use crate::postgres::schema::{dead_letter_rows as letters, group_status_rows as members, notices};
use crate::postgres::statement::statement;

/// Of each kind, for each key.
pub const LATEST: i64 = 20;

#[derive(Default)]
pub struct Traces {
    /// Each with its id, and its reason.
    pub dead_letters: Vec<(DateTime<Utc>, i64, String)>,
    /// Each with its wamid, and the status.
    pub group_statuses: Vec<(DateTime<Utc>, String, String)>,
    /// Each with its field.
    pub notices: Vec<(DateTime<Utc>, String)>,
}

pub async fn keys_in_use(mut conn: &Conn, keys: &[Key]) -> QueryResult<Vec<Key>> {
    let used = statement!("keys_in_use").column("keys", keys, |key| key).bind("erased", ERASED);
    Ok(used.load::<KeyRow>(&mut conn).await?.into_iter().map(|row| row.key).collect())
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
        ));
        all.group_statuses.extend(reached.load::<(_, _, _)>(&mut conn).await?);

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
