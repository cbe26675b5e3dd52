//! What was lost from the log. Each record raises an alarm until an operator
//! acknowledges it.

use chrono::{DateTime, Utc};
use diesel::dsl::{exists, now};
use diesel::prelude::*;
use diesel_async::RunQueryDsl;
use serde::Serialize;

use crate::postgres::schema::incidents;
use crate::postgres::{Conn, wake};

const STANDING_READ: i64 = 1000;

#[derive(Clone, Copy, PartialEq)]
pub enum IncidentKind {
    /// The stream no longer holds them, and they were never stored or a restore has undone that.
    Removed,
    Rewound,
    Recreated,
    /// Entries of the journal are missing or unreadable, and no later snapshot made up for them.
    Journal,
}

impl IncidentKind {
    pub const LOSSES: [Self; 3] = [Self::Removed, Self::Rewound, Self::Recreated];

    pub fn name(self) -> &'static str {
        match self {
            Self::Removed => "removed",

            Self::Rewound => "rewound",
            Self::Recreated => "recreated",
            Self::Journal => "journal",
        }
    }
}

/// How many webhooks, and between which times they were received, as far as that is known.
#[derive(Clone, Copy, Default, AsChangeset, Insertable, Queryable, Selectable, Serialize)]
#[diesel(table_name = incidents)]
pub struct Extent {
    pub webhooks: Option<i64>,
    pub since: Option<DateTime<Utc>>,
    pub until: Option<DateTime<Utc>>,
}

#[derive(Clone, Queryable, Selectable, Serialize)]
pub struct Incident {
    pub id: i64,
    pub kind: String,
    #[diesel(embed)]
    #[serde(flatten)]
    pub extent: Extent,
    pub noticed_at: DateTime<Utc>,
}

/// Returns its id.
pub async fn record(mut conn: &Conn, kind: IncidentKind, extent: Extent) -> QueryResult<i64> {
    let row = diesel::insert_into(incidents::table).values((incidents::kind.eq(kind.name()), extent));
    let id = row.returning(incidents::id).get_result(&mut conn).await?;
    // So that idle processors judge their alarms again.
    wake::processors(conn).await.map(|()| id)
}

/// Whether one of these kinds was recorded after `time`, acknowledged or not.
pub async fn any_since(mut conn: &Conn, kinds: &[IncidentKind], time: DateTime<Utc>) -> QueryResult<bool> {
    let found = incidents::table.filter(has_kind(kinds)).filter(incidents::noticed_at.gt(time));
    diesel::select(exists(found)).get_result(&mut conn).await
}

/// Oldest first.
pub async fn standing(mut conn: &Conn) -> QueryResult<Vec<Incident>> {
    let open = incidents::table.filter(incidents::acknowledged_at.is_null());
    open.order(incidents::id).limit(STANDING_READ).select(Incident::as_select()).load(&mut conn).await
}

pub async fn acknowledge(mut conn: &Conn, kinds: &[IncidentKind]) -> QueryResult<usize> {
    let open = incidents::table.filter(has_kind(kinds)).filter(incidents::acknowledged_at.is_null());
    diesel::update(open).set(incidents::acknowledged_at.eq(now)).execute(&mut conn).await
}

fn has_kind(kinds: &[IncidentKind]) -> diesel::dsl::EqAny<incidents::kind, Vec<&'static str>> {
    incidents::kind.eq_any(kinds.iter().map(|kind| kind.name()).collect::<Vec<_>>())
}
