//! The columns of a lead that a CRM sets, through the import or the API.

use std::collections::HashMap;

use diesel::QueryResult;
use serde::Deserialize;

use super::Conn;
use super::sql::sql;
use crate::domain::party::Key;

#[derive(Clone, Default)]
pub struct CrmFields {
    pub external_id: Option<String>,
    pub name: Option<String>,
    pub status: Option<String>,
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
    /// Only what no person or CRM has set, so that repeating an old import undoes nothing.
    UnsetOnly,
}

#[derive(Deserialize)]
pub struct Current {
    pub key: Key,
    pub id: i64,
    pub external_id: Option<String>,
}

/// The lead that now holds each key.
pub async fn current_leads(conn: &Conn, keys: Vec<&Key>) -> QueryResult<HashMap<Key, Current>> {
    let rows = sql(
        "select i.key, l.id, l.external_id from bustia.identities i join bustia.leads l on l.id = i.person
                    where i.key = any($1) and i.is_lead and now() > i.since and now() <= i.until",
    );
    Ok(rows
        .bind(keys)
        .records::<Current>(conn)
        .await?
        .into_iter()
        .map(|row| (row.key.clone(), row))
        .collect())
}

/// For each external id in use: the lead that carries it, and the living lead that this stands for.
pub async fn carriers(conn: &Conn, external_ids: Vec<&str>) -> QueryResult<HashMap<String, (i64, i64)>> {
    let rows = sql(
        "select external_id, id, coalesce(merged_into, id) from bustia.leads where external_id = any($1)",
    );
    Ok(rows.bind(external_ids).load::<(String, (i64, i64))>(conn).await?.into_iter().collect())
}

pub async fn set(conn: &Conn, rows: &[(i64, CrmFields)], overwrite: Overwrite) -> QueryResult<usize> {
    sql("update bustia.leads l
         set external_id = new.external_id, name = new.name, status = new.status, pinned = new.pinned,
             updated_at = now(), revision = l.revision + 1
         from (select l.id, coalesce(given.external_id, l.external_id) as external_id,
                      coalesce(case when $5 or 'name' <> all(l.pinned) then given.name end, l.name) as name,
                      coalesce(case when $5 or l.status = 'new' then given.status end, l.status) as status,
                      case when given.name is null or 'name' = any(l.pinned) then l.pinned else l.pinned || '{name}' end as pinned
               from unnest($1, $2, $3, $4) given (id, external_id, name, status) join bustia.leads l using (id)
               for no key update of l) new
         where l.id = new.id
           and (l.external_id, l.name, l.status, l.pinned) is distinct from (new.external_id, new.name, new.status, new.pinned)")
    .column(rows, |(id, _)| *id)
    .column(rows, |(_, fields)| fields.external_id.as_deref())
    .column(rows, |(_, fields)| fields.name.as_deref())
    .column(rows, |(_, fields)| fields.status.as_deref())
    .bind(overwrite == Overwrite::Always)
    .execute(conn)
    .await
}
