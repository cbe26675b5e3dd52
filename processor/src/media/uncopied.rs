//! Runs in place of the copier where there is none, so that no file stays pending for ever.

use std::time::Duration;

use chrono::{TimeDelta, Utc};
use diesel::dsl::{exists, not};
use diesel::prelude::*;
use diesel_async::RunQueryDsl;

use crate::jobs::{Job, Next};
use crate::postgres::Conn;
use crate::postgres::connect::Database;
use crate::postgres::schema::media;

/// It raises no alarm, since the operator chose it.
pub const COPYING_IS_OFF: &str = "copying is off: it needs BUSTIA_MEDIA_STORE and WHATSAPP_GRAPH_TOKEN";
const EVERY: Duration = Duration::from_secs(2);
/// For another processor, which may have a store, to begin on a file.
const WITHOUT_STORE: TimeDelta = TimeDelta::seconds(2);
/// With a store the token is expected, and Meta keeps a file this long.
const WITHOUT_TOKEN: TimeDelta = TimeDelta::days(7);

pub struct GiveUp {
    pub database: Database,
    pub has_store: bool,
}

impl Job for GiveUp {
    const NAME: &'static str = "uncopied media";

    async fn turn(&mut self) -> anyhow::Result<Next> {
        use media::{claim, last_error, next_attempt_at, state, table};
        let queued_before = Utc::now() - if self.has_store { WITHOUT_TOKEN } else { WITHOUT_STORE };
        let other = diesel::alias!(media as other);
        let being_copied =
            other.filter(other.field(state).eq("pending")).filter(other.field(claim).is_not_null());
        let untried = table
            .filter(state.eq("pending"))
            .filter(last_error.is_null())
            .filter(next_attempt_at.lt(queued_before));
        diesel::update(untried.filter(not(exists(being_copied))))
            .set((state.eq("failed"), last_error.eq(COPYING_IS_OFF)))
            .execute(&mut *self.database.pooled().await?)
            .await?;
        Ok(Next::WhileBusy(EVERY))
    }
}

/// For a copier that has just started.
pub async fn take_up(mut conn: &Conn) -> QueryResult<usize> {
    use media::{last_error, next_attempt_at, state, table};
    let given_up = table.filter(state.eq("failed")).filter(last_error.eq(COPYING_IS_OFF));
    // Queued anew, or a processor without a store would give them up again before the copier could begin.
    let queued = (state.eq("pending"), last_error.eq(None::<&str>), next_attempt_at.eq(diesel::dsl::now));
    diesel::update(given_up).set(queued).execute(&mut conn).await
}
