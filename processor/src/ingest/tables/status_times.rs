//! What the status guard writes beside a status, so that the row is written only once.

use bustia_rules::delivery_status::DeliveryStatus::{self, Delivered, Failed, Played, Read, Sent};
use bustia_rules::message::Merged;
use chrono::{DateTime, Utc};
use diesel::dsl::{AsExprOf, Eq, Index};
use diesel::prelude::*;
use diesel::sql_types::{Array, BigInt, Nullable, Timestamptz};

use crate::postgres::functions::{first_known, least, place_in};
use crate::postgres::schema::message_rows::{
    delivered_at, failed_at, played_at, read_at, sent_at, status_seqs, wamid,
};

/// A row's own value, from an array that has one for each wamid.
type Given<'a, T, Sql> = Index<AsExprOf<Vec<Option<T>>, Array<Nullable<Sql>>>, place_in<wamid, Vec<&'a str>>>;
type Time<'a, Column> = Option<Eq<Column, least<Column, Given<'a, DateTime<Utc>, Timestamptz>>>>;
type StoredSequence = Index<status_seqs, i32>;
type Sequence<'a> = Eq<StoredSequence, first_known<StoredSequence, Given<'a, i64, BigInt>>>;
type Change<'a> = (
    Time<'a, sent_at>,
    Time<'a, delivered_at>,
    Time<'a, read_at>,
    Time<'a, played_at>,
    Time<'a, failed_at>,
    Sequence<'a>,
);

/// Gives each message the time of its `new` status, and the sequence of the webhook that told it. `rows` must be
/// sorted by wamid.
pub fn of<'a>(new: DeliveryStatus, rows: &[&'a Merged<'a>]) -> Change<'a> {
    let place = place_in(wamid, Vec::from_iter(rows.iter().map(|row| row.wamid())));
    let times = Vec::from_iter(rows.iter().map(|row| row.time_of(new).map(|time| time.utc())));
    let time = times.into_sql::<Array<Nullable<Timestamptz>>>().index(place.clone());
    let sequences = Vec::from_iter(rows.iter().map(|row| row.sequence_of(new)));
    let sequence = sequences.into_sql::<Array<Nullable<BigInt>>>().index(place);

    let time_if = |wanted: DeliveryStatus| (new == wanted).then(|| time.clone());
    // Arrays count from 1.
    let stored_sequence = || status_seqs.index(new as i32 + 1);
    (
        time_if(Sent).map(|time| sent_at.eq(least(sent_at, time))),
        time_if(Delivered).map(|time| delivered_at.eq(least(delivered_at, time))),
        time_if(Read).map(|time| read_at.eq(least(read_at, time))),
        time_if(Played).map(|time| played_at.eq(least(played_at, time))),
        time_if(Failed).map(|time| failed_at.eq(least(failed_at, time))),
        stored_sequence().eq(first_known(stored_sequence(), sequence)),
    )
}
