//! The columns of a lead that a CRM sets, through the import or the API.

use std::collections::HashMap;

use bustia_rules::party::{Key, PersonId};
use chrono::{DateTime, Utc};
use diesel::dsl::now;
use diesel::prelude::*;
use diesel_async::RunQueryDsl;

use crate::postgres::Conn;
use crate::postgres::functions::coalesce;
use crate::postgres::schema::{identities, leads};
use crate::postgres::statement::statement;

#[derive(Clone, Default)]
pub struct CrmFields {
    pub external_id: Option<String>,
    pub name: Option<String>,
    pub status: Option<String>,
    pub marketing_opt_out: Option<bool>,
    pub consented_at: Option<DateTime<Utc>>,
}

/// Keeps an external id within what an index can hold.
pub const MAX_FIELD_CHARS: usize = 500;

impl CrmFields {
    pub fn is_too_long(&self) -> bool {
        [&self.external_id, &self.name, &self.status]
            .into_iter()
            .flatten()
            .any(|text| text.chars().count() > MAX_FIELD_CHARS)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Overwrite {
    Always,
    /// For a file that is known to be newer. It has no date, so repeating an opt-out does not renew it.
    Changed,
    /// Only what no person or CRM has set, so that repeating an old import undoes nothing.
    UnsetOnly,
}

#[derive(Queryable)]
pub struct Current {
    pub id: PersonId,
    pub external_id: Option<String>,
    name: Option<String>,
    status: String,
    marketing_opt_out: bool,
}

impl Current {
    /// How many of the fields that are given are not as this lead has them.
    pub fn differences_from(&self, given: &CrmFields) -> usize {
        let differing = [
            given.name.is_some() && given.name != self.name,
            given.status.as_ref().is_some_and(|status| *status != self.status),
            given.marketing_opt_out.is_some_and(|choice| choice != self.marketing_opt_out),
        ];
        differing.into_iter().filter(|differs| *differs).count()
    }
}

/// The lead that now holds each key.
pub async fn current_leads(mut conn: &Conn, keys: Vec<&Key>) -> QueryResult<HashMap<Key, Current>> {
    let held = identities::table.inner_join(leads::table.on(leads::id.eq(identities::person)));
    let held_now = held
        .filter(identities::key.eq_any(keys))
        .filter(identities::since.lt(now))
        .filter(identities::until.ge(now));
    Ok(held_now
        .select((
            identities::key,
            (leads::id, leads::external_id, leads::name, leads::status, leads::marketing_opt_out),
        ))
        .load::<(Key, Current)>(&mut conn)
        .await?
        .into_iter()
        .collect())
}

/// For each external id in use, the living lead that it stands for. A merged lead may be the one that carries it.
pub async fn carriers(mut conn: &Conn, external_ids: Vec<&str>) -> QueryResult<HashMap<String, PersonId>> {
    let carrying = leads::table.filter(leads::external_id.eq_any(external_ids));
    let rows =
        carrying.select((leads::external_id.assume_not_null(), coalesce(leads::merged_into, leads::id)));
    Ok(rows.load::<(String, PersonId)>(&mut conn).await?.into_iter().collect())
}

pub async fn clear_external_id(mut conn: &Conn, id: PersonId) -> QueryResult<usize> {
    let cleared = (
        leads::external_id.eq(None::<&str>),
        leads::updated_at.eq(now),
        leads::revision.eq(leads::revision + 1),
    );
    diesel::update(leads::table.find(id).filter(leads::external_id.is_not_null()))
        .set(cleared)
        .execute(&mut conn)
        .await
}

pub async fn set(
    mut conn: &Conn,
    rows: &[(PersonId, CrmFields)],
    overwrite: Overwrite,
) -> QueryResult<usize> {
    statement!("set_crm_fields")
        .column("id", rows, |(id, _)| *id)
        .column("external_id", rows, |(_, fields)| fields.external_id.as_deref())
        .column("name", rows, |(_, fields)| fields.name.as_deref())
        .column("status", rows, |(_, fields)| fields.status.as_deref())
        .column("opt_out", rows, |(_, fields)| fields.marketing_opt_out)
        .column("consented_at", rows, |(_, fields)| fields.consented_at)
        .bind("overwrite", overwrite != Overwrite::UnsetOnly)
        .bind("renews", overwrite == Overwrite::Always)
        .execute(&mut conn)
        .await
}
