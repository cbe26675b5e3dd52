//! Applies retention to the stream and the archive, each time that the horizon has moved on by a day.

use std::time::Duration;

use bustia_rules::erasure::Erasure;
use bustia_rules::time::Time;
use chrono::{DateTime, TimeDelta, Utc};
use diesel::prelude::*;
use diesel_async::RunQueryDsl;

use super::scrub::Scrubber;
use super::{erase, pass};
use crate::archive::Archive;
use crate::ingest::Mode;
use crate::ingest::screen::erasures;
use crate::ingest::tables::progress;
use crate::jobs::{Job, Next};
use crate::nats::{self, Broker, Nats, reader};
use crate::ownership::gate::OutboundGate;
use crate::people::leads::KeyRow;
use crate::postgres::Conn;
use crate::postgres::connect::{Database, Purpose};
use crate::postgres::schema::installation;
use crate::postgres::statement::statement;

const LOOK_EVERY: Duration = Duration::from_secs(5);
const STOPS_PER_ENTRY: usize = 10_000;
const STEP: TimeDelta = TimeDelta::days(1);

pub struct Sweeper<'a> {
    pub database: &'a Database,
    pub nats: &'a Nats,
    pub gate: &'a OutboundGate,
    pub archive: Option<Archive>,
    pub mode: Mode,
}

impl Job for Sweeper<'_> {
    const NAME: &'static str = "sweep";
    /// Long, since each try reads the whole log, and a damaged archive fails them all.
    const RETRY_AFTER: Duration = Duration::from_hours(1);

    fn may_run(&self) -> bool {
        self.gate.owns_stream()
    }

    async fn turn(&mut self) -> anyhow::Result<Next> {
        let due = due(&*self.database.pooled().await?).await?;
        if let Some(horizon) = due {
            self.sweep(&self.database.connect(Purpose::Command).await?, horizon).await?;
        }
        Ok(Next::WhileBusy(LOOK_EVERY))
    }
}

impl Sweeper<'_> {
    async fn sweep(&self, mut conn: &Conn, horizon: DateTime<Utc>) -> anyhow::Result<()> {
        self.gate.check(conn).await?;
        let (since, broker) = (pass::now(conn).await?, self.nats.broker().await?);
        let stream = broker.stream().await?;

        keep_stops(conn, broker, horizon.into(), &self.mode).await?;

        // What came before the horizon, and is stored, goes at one stroke.
        let stored_below =
            progress::of(conn, &nats::identity(&stream)).await?.unwrap_or_default().first_gap();
        let first_wanted =
            reader::sequence_at(&stream, horizon).await?.unwrap_or(nats::end_of(&stream)).min(stored_below);
        if first_wanted > nats::start_of(&stream) {
            stream.purge().sequence(first_wanted.unsigned_abs()).await?;
        }
        // A later webhook can hold old items too, as history does.
        let scrubber = Scrubber { conn, broker, stream: &stream, mode: &self.mode };
        pass::after(since, &scrubber, self.archive.as_ref(), &[], drop).await?;
        diesel::update(installation::table)
            .set(installation::swept_to.eq(horizon))
            .execute(&mut conn)
            .await?;
        Ok(())
    }
}

/// The webhooks that told of these stops are about to go, and a rebuild must not forget them.
async fn keep_stops(mut conn: &Conn, broker: &Broker, horizon: Time, mode: &Mode) -> anyhow::Result<()> {
    let keys: Vec<KeyRow> = statement!("expiring_stops").bind("horizon", horizon).load(&mut conn).await?;
    for chunk in keys.chunks(STOPS_PER_ENTRY) {
        let marker = erase::marker(conn, mode).await?;
        let stops = chunk.iter().map(|row| hex::encode(marker.hash_of_stop(&row.key))).collect();
        let entry = Erasure { stops, ..erase::new_entry(&marker, horizon) };
        broker.log_erasure(&entry).await?;
        erasures::save(conn, &entry).await?;
    }
    Ok(())
}

/// The horizon, if a sweep is due.
async fn due(mut conn: &Conn) -> QueryResult<Option<DateTime<Utc>>> {
    let times = installation::table.select((installation::horizon, installation::swept_to));
    let (horizon, swept_to): (Option<DateTime<Utc>>, Option<DateTime<Utc>>) =
        times.get_result(&mut conn).await?;
    Ok(horizon.filter(|horizon| swept_to.is_none_or(|swept_to| *horizon - swept_to >= STEP)))
}
