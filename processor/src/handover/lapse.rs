//! A handover stops counting at its time, whether or not this job runs. The job announces that, and removes the row.

use std::time::Duration;

use bustia_rules::party::Key;
use diesel::prelude::*;
use diesel_async::RunQueryDsl;

use crate::ingest::tables::handovers::announce;
use crate::jobs::{Job, Next};
use crate::journal::state::ensure_has_journal;
use crate::people::person_locks::Whom;
use crate::postgres::locks::Lock;
use crate::postgres::schema::handovers::{lapses_at, party, table as handovers};
use crate::postgres::statement::statement;
use crate::postgres::{End, transaction};
use crate::queue::Queue;

const EVERY: Duration = Duration::from_secs(5);
const AT_ONCE: i64 = 500;

pub struct Lapses(pub Queue);

impl Job for Lapses {
    const NAME: &'static str = "handovers";

    fn may_run(&self) -> bool {
        self.0.gate.owns_stream()
    }

    async fn turn(&mut self) -> anyhow::Result<Next> {
        let mut conn = self.0.database.pooled().await?;
        let lapsed = handovers.filter(lapses_at.le(diesel::dsl::now)).select(party).limit(AT_ONCE);
        let keys: Vec<Key> = lapsed.load(&mut *conn).await?;
        if !keys.is_empty() {
            transaction(&mut conn, End::Commit, async |mut conn| {
                ensure_has_journal(conn).await?;
                Lock::Erasure.share_until_commit(conn).await?;
                Whom { keys: keys.iter().collect(), ..Whom::default() }.hold(conn).await?;
                let handed =
                    statement!("end_lapsed").column("keys", &keys, |key| key).load(&mut conn).await?;
                announce(conn, &handed).await
            })
            .await?;
        }
        Ok(Next::WhileBusy(EVERY))
    }
}
