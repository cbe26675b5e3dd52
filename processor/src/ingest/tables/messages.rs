//! One sorted upsert for every wamid of a batch. It takes the row locks in one order, so that batches cannot
//! deadlock. It never changes the status of an existing row: that is `status_guard.rs`.

use bustia_rules::delivery_status::DeliveryStatus::{self, Delivered, Failed, Played, Read, Sent};
use bustia_rules::message::{Direction, Merged};
use bustia_rules::party::Key;
use bustia_rules::wamid::Anatomy;
use diesel::dsl::max;
use diesel::prelude::*;
use diesel_async::RunQueryDsl;

use crate::postgres::Conn;
use crate::postgres::schema::message_rows;
use crate::postgres::statement::statement;

/// What the upsert did to a row that it changed.
#[derive(Clone, Copy)]
pub struct Effect {
    pub inserted: bool,
    pub first_content: bool,
    pub first_live: bool,
    pub better_content: bool,
    /// It may have a new place in a conversation.
    pub moved: bool,
    /// A rewrite derived something else from the same content.
    pub mended: bool,
}

/// `returning` cannot see the old row, so the statement leaves its effect in a column, as these bits.
const INSERTED: i16 = 1;
const FIRST_CONTENT: i16 = 2;
const FIRST_LIVE: i16 = 4;
const BETTER_CONTENT: i16 = 8;
const MOVED: i16 = 16;
const MENDED: i16 = 32;

#[derive(QueryableByName)]
#[diesel(table_name = message_rows)]
pub struct Changed {
    pub wamid: String,
    pub party: Option<Key>,
    pub phone_number_id: Option<String>,
    last_effect: i16,
}

impl Changed {
    pub fn effect(&self) -> Effect {
        let [inserted, first_content, first_live, better_content, moved, mended] =
            [INSERTED, FIRST_CONTENT, FIRST_LIVE, BETTER_CONTENT, MOVED, MENDED]
                .map(|bit| self.last_effect & bit != 0);
        Effect { inserted, first_content, first_live, better_content, moved, mended }
    }
}

/// `rows` must be sorted by wamid, each once. Returns the rows that changed.
pub async fn upsert(mut conn: &Conn, rows: &[Merged<'_>], rewrite: bool) -> QueryResult<Vec<Changed>> {
    if rows.is_empty() {
        return Ok(Vec::new());
    }
    statement!("upsert_messages")
        .bind("rewrite", rewrite)
        .bind("inserted", INSERTED)
        .bind("first_content", FIRST_CONTENT)
        .bind("first_live", FIRST_LIVE)
        .bind("better_content", BETTER_CONTENT)
        .bind("moved", MOVED)
        .bind("mended", MENDED)
        .bind("guarded_steps", guarded_steps())
        .column("wamid", rows, Merged::wamid)
        .column("alias", rows, |row| Some(Anatomy::of(row.wamid())?.alias()))
        .column("party", rows, |row| row.party)
        .column("phone_number_id", rows, |row| row.phone_number_id)
        .column("group_id", rows, |row| row.group_id)
        .column("occurred_at", rows, |row| row.best.occurred_at)
        .column("stream_seq", rows, |row| row.stream_seq)
        .column("received_at", rows, |row| row.received_at)
        .column("is_live", rows, |row| row.is_live)
        .column("standby", rows, |row| row.is_standby)
        .column("direction", rows, |row| {
            row.content().map_or(Direction::Outbound, |content| content.direction).name()
        })
        .column("content_rank", rows, |row| row.content().map_or(0, |content| content.rank as i16))
        .column("content_digest", rows, |row| row.content().map_or(0, |content| content.digest))
        .column("type", rows, |row| Some(row.content()?.kind.as_str()))
        .column("body", rows, |row| row.content()?.body.as_deref())
        .column("reply_to", rows, |row| row.content()?.reply_to.as_deref())
        .column("reply_alias", rows, |row| {
            Some(Anatomy::of(row.content()?.reply_to.as_ref()?)?.alias_of_other_form())
        })
        .column("payload", rows, |row| Some(row.content()?.payload.as_str()))
        .column("status", rows, |row| row.status.map(DeliveryStatus::name))
        .column("sent_at", rows, |row| row.time_of(Sent))
        .column("delivered_at", rows, |row| row.time_of(Delivered))
        .column("read_at", rows, |row| row.time_of(Read))
        .column("played_at", rows, |row| row.time_of(Played))
        .column("failed_at", rows, |row| row.time_of(Failed))
        .column("sent_seq", rows, |row| row.sequence_of(Sent))
        .column("delivered_seq", rows, |row| row.sequence_of(Delivered))
        .column("read_seq", rows, |row| row.sequence_of(Read))
        .column("played_seq", rows, |row| row.sequence_of(Played))
        .column("failed_seq", rows, |row| row.sequence_of(Failed))
        .column("pricing", rows, |row| row.pricing)
        .column("errors", rows, |row| Some(row.errors?.json.as_str()))
        .column("error_code", rows, |row| row.errors?.first_code)
        .column("callback_data", rows, |row| row.callback_data)
        .load(&mut conn)
        .await
}

/// Each change of status that the guard allows, such as "sent to read", and "none to read".
fn guarded_steps() -> Vec<String> {
    let steps_to = |new: DeliveryStatus| {
        let previous = new.allowed_previous().iter().map(|previous| previous.name()).chain(["none"]);
        previous.map(move |previous| format!("{previous} to {}", new.name()))
    };
    DeliveryStatus::ALL.into_iter().flat_map(steps_to).collect()
}

/// Whether any message is stored. It reads one end of an index.
pub async fn any(mut conn: &Conn) -> QueryResult<bool> {
    let latest = message_rows::table.select(max(message_rows::occurred_at)).single_value();
    diesel::select(latest.is_not_null()).get_result(&mut conn).await
}
