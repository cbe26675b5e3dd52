//! Reads, once for each database, the two streams that 0.2.0 kept in place of a journal: its erasures, and its calls to
//! Meta. A backup from then may lack some of either.

use diesel::prelude::*;
use diesel_async::RunQueryDsl;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::ingest::Mode;
use crate::journal::{Journal, state};
use crate::nats::{self, Broker};
use crate::postgres::connect::Purpose;
use crate::postgres::locks::Lock;
use crate::postgres::schema::journal;
use crate::postgres::statement::statement;
use crate::postgres::{End, transaction};
use crate::privacy;

const MAY_HAVE_GONE: &str = "the database was restored, and Meta may have taken it since";

#[derive(Deserialize)]
struct Calls {
    /// Each is a send's id, and which of its calls was about to be made.
    calls: Vec<(String, i32)>,
}

pub async fn apply(journal: &Journal, mode: &Mode) -> anyhow::Result<()> {
    let (broker, mut conn) =
        (journal.nats.broker().await?, journal.database.connect(Purpose::Command).await?);
    let Some(first_unread) = state::read(&conn).await?.released_send_seq else { return Ok(()) };
    let erasures = read(broker, "erasures", 1).await?;
    let calls: Vec<_> = read::<Calls>(broker, "sends", first_unread)
        .await?
        .into_iter()
        .flat_map(|entry| entry.calls)
        .collect();

    transaction(&mut conn, End::Commit, async |mut conn| {
        Lock::Journal.hold_until_commit(conn).await?;
        Lock::Erasure.hold_until_commit(conn).await?;
        privacy::restore::apply(conn, erasures, mode).await?;
        if !calls.is_empty() {
            let doubting = statement!("doubt_sends").column("id", &calls, |(id, _)| id.as_str());
            doubting
                .column("call", &calls, |(_, call)| *call)
                .bind("reason", MAY_HAVE_GONE)
                .run(conn)
                .await?;
        }
        diesel::update(journal::table)
            .set(journal::released_send_seq.eq(None::<i64>))
            .execute(&mut conn)
            .await?;
        Ok(())
    })
    .await
}

/// From `first` on; or from its start, if it was made anew and is shorter.
async fn read<T: DeserializeOwned>(broker: &Broker, purpose: &str, first: i64) -> anyhow::Result<Vec<T>> {
    let Some(stream) = broker.find_side_stream(purpose).await? else { return Ok(Vec::new()) };
    let (mut next, mut entries) =
        (if first <= nats::end_of(&stream) { first.unsigned_abs() } else { 1 }, Vec::new());
    while let Some(message) = nats::first_from(&stream, next).await? {
        entries.push(serde_json::from_slice(&message.payload)?);
        next = message.sequence + 1;
    }
    Ok(entries)
}
