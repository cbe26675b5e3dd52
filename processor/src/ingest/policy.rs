//! What every ingest transaction must respect: retention, erasures, and the events that are wanted.

use bustia_rules::erasure::StoredKey;
use bustia_rules::time::Time;
use diesel::prelude::*;
use diesel_async::RunQueryDsl;

use super::screen::erasures;
use crate::journal;
use crate::postgres::schema::destinations;
use crate::postgres::{Conn, in_order, installation, migrations};

pub struct Policy {
    pub purged_before: Option<Time>,
    pub wanted_events: Vec<String>,
    pub erasure_keys: Vec<StoredKey>,
    pub is_of_a_later_release: bool,
    /// False after a restore, when a webhook could make a lead that the journal already has.
    pub has_journal: bool,
}

impl Policy {
    /// Whether nothing was ever erased or purged, so that no item need be looked at.
    pub fn keeps_everything(&self) -> bool {
        self.erasure_keys.is_empty() && self.purged_before.is_none()
    }
}

pub async fn read(conn: &Conn) -> QueryResult<Policy> {
    let (horizon, wanted_events, erasure_keys, is_of_a_later_release, has_journal) = in_order!(
        installation::horizon(conn),
        wanted_types(conn),
        erasures::keys(conn),
        migrations::is_ahead(conn),
        journal::state::has_journal(conn)
    )?;
    Ok(Policy { purged_before: horizon, wanted_events, erasure_keys, is_of_a_later_release, has_journal })
}

/// Every type of event that some destination wants.
pub async fn wanted_types(mut conn: &Conn) -> QueryResult<Vec<String>> {
    Ok(destinations::table.select(destinations::types).load::<Vec<String>>(&mut conn).await?.concat())
}
