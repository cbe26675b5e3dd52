//! The passes over the log that nobody asks for: for retention, each time that the horizon has moved on by a day; and
//! for every erasure, after NATS was restored and may hold erased words again.

use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};
use diesel::prelude::*;
use diesel_async::RunQueryDsl;

use super::pass::{self, Stores};
use super::purge;
use super::scrub::Scrubber;
use crate::archive::Archive;
use crate::ingest::Mode;
use crate::ingest::screen::erasures;
use crate::ingest::tables::progress;
use crate::jobs::{Job, Next};
use crate::journal::gate::OutboundGate;
use crate::journal::snapshot::{self, Reason};
use crate::nats::{self, reader};
use crate::postgres::Conn;
use crate::postgres::connect::Purpose;
use crate::postgres::schema::installation;

const LOOK_EVERY: Duration = Duration::from_secs(3);
const STEP: TimeDelta = TimeDelta::days(1);
const PURGED_AT_ONCE: i64 = 500;
/// Each try reads the whole log, and a damaged archive fails them all.
const LONGEST_REST: Duration = Duration::from_hours(1);

pub struct Sweeper<'a> {
    pub gate: &'a OutboundGate,
    pub archive: Option<Archive>,
    pub mode: Mode,
    pub has_retention: bool,
    /// After the last failure. It doubles with each.
    pub rest: Duration,
}

impl Job for Sweeper<'_> {
    const NAME: &'static str = "sweep";

    fn may_run(&self) -> bool {
        self.gate.owns_stream()
    }

    async fn turn(&mut self) -> anyhow::Result<Next> {
        tokio::time::sleep(self.rest).await;
        let Some(state) = self.gate.open().await? else { return Ok(Next::WhileBusy(LOOK_EVERY)) };
        let conn = self.gate.journal.database.pooled().await?;
        let horizon = if self.has_retention { due_horizon(&conn).await? } else { None };
        let restored_at = unswept_restore(&conn, state.refilled_at).await?;
        drop(conn);

        if let Some(since) = horizon.and(Some(state.read_at)).or(restored_at) {
            self.rest = (2 * self.rest).clamp(LOOK_EVERY, LONGEST_REST);
            self.sweep(since, horizon).await?;
        }
        self.rest = Duration::ZERO;
        Ok(Next::WhileBusy(LOOK_EVERY))
    }
}

impl Sweeper<'_> {
    async fn sweep(&self, since: DateTime<Utc>, horizon: Option<DateTime<Utc>>) -> anyhow::Result<()> {
        let journal = &self.gate.journal;
        let (conn, broker) =
            (journal.database.connect(Purpose::Command).await?, journal.nats.broker().await?);
        let stream = broker.stream().await?;

        if let Some(horizon) = horizon {
            // The webhooks are about to go, so the journal must first have all that they told about who is who.
            while purge::purge(&conn, PURGED_AT_ONCE).await? > 0 {}
            snapshot::take(journal, Reason::Removal).await?;

            // What came before the horizon, and is stored, goes at one stroke.
            let stored_below =
                progress::of(&conn, &nats::identity(&stream)).await?.unwrap_or_default().first_gap();
            let first_wanted = reader::sequence_at(&stream, horizon)
                .await?
                .unwrap_or(nats::end_of(&stream))
                .min(stored_below);
            if first_wanted > nats::start_of(&stream) {
                broker.note_removed(&nats::identity(&stream), Vec::from_iter(Some(1..first_wanted))).await?;
                stream.purge().sequence(first_wanted.unsigned_abs()).await?;
            }
        }

        // A later webhook can hold old items too, as history does.
        let scrubber = Scrubber { conn: &conn, broker, stream: &stream, mode: &self.mode };
        pass::after(since, &scrubber, Stores { journal, archive: self.archive.as_ref() }, &[], drop).await?;
        if horizon.is_some() {
            diesel::update(installation::table)
                .set(installation::swept_to.eq(horizon))
                .execute(&mut &conn)
                .await?;
        }
        Ok(())
    }
}

async fn due_horizon(mut conn: &Conn) -> QueryResult<Option<DateTime<Utc>>> {
    let times = installation::table.select((installation::horizon, installation::swept_to));
    let (horizon, swept_to): (Option<DateTime<Utc>>, Option<DateTime<Utc>>) =
        times.get_result(&mut conn).await?;
    Ok(horizon.filter(|horizon| swept_to.is_none_or(|swept_to| *horizon - swept_to >= STEP)))
}

/// When NATS was found to have gone back, if anything had been removed and no pass has been made since.
async fn unswept_restore(
    conn: &Conn,
    refilled_at: Option<DateTime<Utc>>,
) -> anyhow::Result<Option<DateTime<Utc>>> {
    let Some(refilled_at) = refilled_at else { return Ok(None) };
    let has_removed = match pass::last(conn).await? {
        Some(last) => last.began_at < refilled_at,
        None => !erasures::keys(conn).await?.is_empty(),
    };
    Ok(has_removed.then_some(refilled_at))
}
