//! Writes all that stands into the journal afresh, so that older entries can go. That bounds the journal, refills it
//! after NATS was lost, and is how an erasure or retention takes words out of it.
//!
//! It goes a page at a time, between other entries, and so holds nothing up and needs little memory.

use chrono::TimeDelta;
use diesel::prelude::*;
use diesel::sql_types::{Bool, Nullable, Text};
use diesel_async::RunQueryDsl;
use serde_json::value::RawValue;

use super::entry::{Action, Fact, Marks};
use super::shipping::Errand;
use super::state::State;
use super::{Journal, tables};
use crate::postgres::Conn;
use crate::postgres::connect::Purpose;
use crate::postgres::locks::Lock;

const ROWS_AT_ONCE: usize = 2000;
const PAGE_BYTES: usize = 1 << 20;
/// A small journal is left to grow by this much.
const LEAST_GROWTH: i64 = 8 << 20;
/// So that what has since been dropped, such as a login code, does not stay for long.
const EVERY: TimeDelta = TimeDelta::days(1);

#[derive(Clone, Copy, PartialEq)]
pub enum Reason {
    /// It is skipped if another process has just taken one.
    Due,
    /// The older entries must also leave the disk.
    Removal,
    TakeOver,
}

/// How far a snapshot has got.
pub struct Pages {
    next: Place,
    reason: Reason,
    /// The sequence at which it begins.
    first_seq: Option<i64>,
}

#[derive(Clone, Default)]
struct Place {
    table: usize,
    /// The last row that was read from it.
    after: Option<String>,
}

#[derive(Default)]
pub struct Page {
    pub facts: Vec<Fact>,
    pub marks: Marks,
    pub starts_new_file: bool,
    next: Place,
}

#[derive(QueryableByName)]
struct Rows {
    #[diesel(sql_type = Text)]
    rows: String,
    #[diesel(sql_type = Nullable<Text>)]
    last: Option<String>,
    #[diesel(sql_type = Bool)]
    may_be_more: bool,
}

pub fn is_due(state: &State) -> bool {
    let Some(taken_at) = state.snapshot_at.filter(|_| !state.needs_snapshot) else { return true };
    state.later_bytes > state.snapshot_bytes.max(LEAST_GROWTH)
        || (state.later_bytes > 0 && state.read_at - taken_at > EVERY)
}

pub async fn take(journal: &Journal, reason: Reason) -> anyhow::Result<()> {
    // A connection of its own, since closing it is what gives the lock up.
    let conn = journal.database.connect(Purpose::Command).await?;
    Lock::Snapshot.wait_for(&conn, || {}).await?;
    // What waits may hold erased words too, so it goes before the snapshot.
    let state = journal.ship().await?;
    if reason == Reason::Due && !is_due(&state) {
        return Ok(());
    }

    let mut pages = Pages { next: Place::default(), reason, first_seq: None };
    while pages.next.table < tables::ALL.len() {
        let state = journal.run(&conn, Errand::Snapshot(&mut pages)).await?.state;
        anyhow::ensure!(!state.needs_snapshot, "NATS lost entries in the middle of a snapshot");
    }
    let stream = journal.nats.broker().await?.journal().await?;
    // NATS takes a purge up to sequence 1 for a purge of everything.
    if let Some(seq @ 2..) = pages.first_seq {
        stream.purge().sequence(seq.unsigned_abs()).await?;
    }
    Ok(())
}

impl Page {
    /// A whole snapshot that needs no rows of its own.
    pub(super) fn whole() -> Self {
        Self { marks: Marks { begins_snapshot: true, ends_snapshot: true }, ..Self::default() }
    }
}

impl Pages {
    pub(super) async fn read(&self, conn: &Conn) -> anyhow::Result<Page> {
        let (mut next, mut facts, mut bytes) = (self.next.clone(), Vec::new(), 0);
        while bytes < PAGE_BYTES
            && let Some(table) = tables::ALL.get(next.table)
        {
            let Rows { rows, last, may_be_more } = rows_after(conn, table, next.after.as_deref()).await?;
            bytes += rows.len();
            let action = if next.after.is_none() { Action::Replace } else { Action::Put };
            facts.push(Fact {
                id: None,
                table: table.name.into(),
                action,
                rows: RawValue::from_string(rows)?,
            });
            next = if may_be_more {
                Place { after: last, ..next }
            } else {
                Place { table: next.table + 1, after: None }
            };
        }
        let marks = Marks {
            begins_snapshot: self.first_seq.is_none(),
            ends_snapshot: next.table == tables::ALL.len(),
        };
        Ok(Page {
            facts,
            marks,
            starts_new_file: marks.begins_snapshot && self.reason == Reason::Removal,
            next,
        })
    }

    /// `state` already counts the entry, which began at `seq`.
    pub(super) fn shipped(&mut self, page: Page, seq: i64, bytes: i64, state: &mut State) {
        self.next = page.next;
        if page.marks.begins_snapshot {
            self.first_seq = Some(seq);
            (state.needs_snapshot, state.snapshot_at, state.later_bytes) = (false, None, bytes);
        }
        if page.marks.ends_snapshot {
            (state.snapshot_at, state.snapshot_bytes, state.later_bytes) =
                (state.entry_at, state.later_bytes, 0);
        }
    }
}

async fn rows_after(mut conn: &Conn, table: &tables::Table, after: Option<&str>) -> QueryResult<Rows> {
    let (name, only, key) = (table.name, table.only, table.key.join(", "));
    let of_last: Vec<_> = table.key.iter().map(|column| format!("(select {column} from last)")).collect();
    let is_later =
        if after.is_some() { format!("({key}) > ({})", of_last.join(", ")) } else { "true".into() };
    let query = format!(
        "with last as (select * from json_populate_record(null::bustia.{name}, $1::json)),
         later as (select row_to_json(t)::text as row, row_number() over (order by {key}) as number
                   from (select * from bustia.{name} where {only} and {is_later} order by {key} limit {ROWS_AT_ONCE}) t),
         page as (select * from (select *, sum(octet_length(row)) over (order by number) as bytes from later) sized
                  where bytes - octet_length(row) < {PAGE_BYTES})
         select concat('[', string_agg(row, ',' order by number), ']') as rows,
                (select row from page order by number desc limit 1) as last,
                count(*) = {ROWS_AT_ONCE} or coalesce(max(bytes) >= {PAGE_BYTES}, false) as may_be_more
         from page"
    );
    diesel::sql_query(query).bind::<Nullable<Text>, _>(after).get_result(&mut conn).await
}
