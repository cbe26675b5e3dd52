//! Parks the items that cannot be stored, as dead letters.

use bustia_rules::item::{DeadLetter, Item};
use diesel::prelude::*;
use diesel_async::RunQueryDsl;

use crate::postgres::Conn;
use crate::postgres::schema::dead_letter_rows::{
    self as letters, digest, mentions, occurred_at, raw, reason, stream_seq,
};
use diesel::dsl::sql;
use diesel::query_dsl::methods::FilterDsl;
use diesel::sql_types::Bool;
use diesel::upsert::excluded;

/// PostgreSQL takes at most 65,535 parameters, and each letter has six.
const LETTERS_PER_INSERT: usize = 5000;

/// `rows` must be sorted by digest, each once. Returns the stream sequence of each that is new.
pub async fn park(mut conn: &Conn, rows: &[(&Item, &DeadLetter)]) -> QueryResult<Vec<Option<i64>>> {
    let mut new = Vec::new();
    for rows in rows.chunks(LETTERS_PER_INSERT) {
        let values = rows.iter().map(|(item, letter)| {
            let about =
                (stream_seq.eq(item.arrival.stream_seq), occurred_at.eq(item.at), mentions.eq(&item.keys));
            (digest.eq(letter.digest.0.as_slice()), reason.eq(&letter.reason), raw.eq(&letter.raw), about)
        });
        let insert = diesel::insert_into(letters::table)
            .values(values.collect::<Vec<_>>())
            .on_conflict(digest)
            .do_update()
            .set((
                stream_seq.eq(excluded(stream_seq)),
                raw.eq(excluded(raw)),
                occurred_at.eq(excluded(occurred_at)),
                mentions.eq(excluded(mentions)),
            ));
        // Of two copies the earlier counts, whichever is stored first.
        let insert = FilterDsl::filter(insert, raw.is_not_null().and(excluded(stream_seq).lt(stream_seq)));
        let written: Vec<(Option<i64>, bool)> =
            insert.returning((stream_seq, sql::<Bool>("xmax = 0"))).load(&mut conn).await?;
        new.extend(written.into_iter().filter(|(_, is_new)| *is_new).map(|(sequence, _)| sequence));
    }
    Ok(new)
}
