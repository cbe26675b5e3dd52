//! Leads in the order of their last change, for a CRM that polls.

use std::collections::HashMap;

use bustia_rules::party::PersonId;
use chrono::{DateTime, Utc};
use diesel::prelude::*;
use diesel_async::RunQueryDsl;
use serde::{Deserialize, Serialize};

use crate::postgres::Conn;
use crate::postgres::schema::{erased_external_ids, leads};
use crate::postgres::statement::statement;

#[derive(Clone, QueryableByName, Serialize, Deserialize)]
#[diesel(table_name = leads)]
pub struct Change {
    pub updated_at: DateTime<Utc>,
    pub id: PersonId,
}

#[derive(QueryableByName)]
#[diesel(table_name = leads)]
struct Settled {
    updated_at: DateTime<Utc>,
}

/// It stops short of any change that could still be overtaken by one that has yet to commit.
pub async fn after(mut conn: &Conn, last: &Change, limit: i64) -> QueryResult<Vec<Change>> {
    // A statement of its own, so that the next sees all that had committed by then.
    let settled: Settled = statement!("settled_before").get_result(&mut conn).await?;
    statement!("changed_leads")
        .bind("after_time", last.updated_at)
        .bind("after_id", last.id)
        .bind("settled", settled.updated_at)
        .bind("limit", limit)
        .load(&mut conn)
        .await
}

/// For those of the leads that an erasure emptied, and did not delete.
pub async fn erased_at(mut conn: &Conn, ids: Vec<PersonId>) -> QueryResult<HashMap<PersonId, DateTime<Utc>>> {
    let emptied = leads::table.filter(leads::id.eq_any(ids)).filter(leads::erased_at.is_not_null());
    let rows = emptied.select((leads::id, leads::erased_at.assume_not_null()));
    Ok(rows.load::<(PersonId, DateTime<Utc>)>(&mut conn).await?.into_iter().collect())
}

pub async fn erased_external_ids(
    mut conn: &Conn,
    ids: Vec<PersonId>,
) -> QueryResult<HashMap<PersonId, String>> {
    let theirs = erased_external_ids::table.filter(erased_external_ids::lead_id.eq_any(ids));
    Ok(theirs.load::<(PersonId, String)>(&mut conn).await?.into_iter().collect())
}
