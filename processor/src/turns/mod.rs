//! `turn.ready`: one event for a burst of messages, once the person has gone quiet.
//!
//! Ingest notes each message in `turn_messages`. One transaction here deletes a person's notes and writes their event,
//! so a message is in exactly one turn, whichever processor makes it and whenever one dies.

#[cfg(test)]
mod tests;
mod turn;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use bustia_rules::party::PersonId;
use diesel::prelude::*;
use diesel::sql_types::{Array, BigInt, Double, Nullable, Text};
use diesel_async::RunQueryDsl;

use crate::jobs::{Job, Next};
use crate::journal::state::ensure_has_journal;
use crate::people::person_locks::Whom;
use crate::postgres::locks::Lock;
use crate::postgres::statement::statement;
use crate::postgres::{Conn, End, transaction};
use crate::queue::Queue;
use bustia_rules::conversation::LONGEST_TURN;

/// While something waits. A new message may be due before those that are known.
const LOOK_EVERY: Duration = Duration::from_millis(250);
const AT_ONCE: i64 = 100;

pub struct Turns {
    pub queue: Queue,
    /// Set once a destination asks for these events. Until then this costs no query.
    pub is_wanted: Arc<AtomicBool>,
}

/// The messages of one conversation that wait for one destination.
#[derive(QueryableByName)]
struct Burst {
    #[diesel(sql_type = Text)]
    destination: String,
    #[diesel(sql_type = BigInt)]
    lead_id: PersonId,
    #[diesel(sql_type = Text)]
    phone_number_id: String,
    #[diesel(sql_type = Array<Text>)]
    wamids: Vec<String>,
    /// None while it waits for a file.
    #[diesel(sql_type = Nullable<Double>)]
    seconds_left: Option<f64>,
}

impl Job for Turns {
    const NAME: &'static str = "turns";

    fn may_run(&self) -> bool {
        self.is_wanted.load(Ordering::Relaxed) && self.queue.gate.owns_stream()
    }

    async fn turn(&mut self) -> anyhow::Result<Next> {
        let mut conn = self.queue.database.pooled().await?;
        let waiting = bursts(&conn).await?;
        if waiting.is_empty() {
            return Ok(Next::AfterCommit(Duration::ZERO));
        }
        let due: Vec<_> =
            waiting.iter().filter(|burst| burst.seconds_left.is_some_and(|left| left <= 0.0)).collect();
        if due.is_empty() || self.queue.gate.open().await?.is_none() {
            return Ok(Next::After(LOOK_EVERY));
        }
        transaction(&mut conn, End::Commit, async |conn| {
            ensure_has_journal(conn).await?;
            Lock::Erasure.share_until_commit(conn).await?;
            Whom { leads: due.iter().map(|burst| burst.lead_id).collect(), ..Whom::default() }
                .hold(conn)
                .await?;
            for burst in &due {
                turn::make(conn, burst).await?;
            }
            anyhow::Ok(())
        })
        .await?;
        Ok(Next::After(if due.len() == waiting.len() { Duration::ZERO } else { LOOK_EVERY }))
    }
}

/// Those that are due soonest.
async fn bursts(mut conn: &Conn) -> QueryResult<Vec<Burst>> {
    statement!("bursts")
        .bind("longest_wait", LONGEST_TURN.as_secs_f64())
        .bind("limit", AT_ONCE)
        .load(&mut conn)
        .await
}
