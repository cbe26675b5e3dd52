//! Whole rows of `leads` and `messages` as JSON, to be compared.

use std::collections::BTreeMap;

use bustia_rules::party::{Key, PersonId};
use diesel::prelude::*;
use diesel::sql_types::{BigInt, Jsonb, Nullable, Text};
use diesel_async::RunQueryDsl;
use serde::Serialize;
use serde_json::{Map, Value};

use crate::postgres::Conn;
use crate::postgres::statement::statement;

pub type Columns = Map<String, Value>;

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum RowName {
    Lead(PersonId),
    Wamid(String),
}

#[derive(QueryableByName)]
struct Row {
    #[diesel(sql_type = Nullable<BigInt>)]
    id: Option<PersonId>,
    #[diesel(sql_type = Text)]
    wamid: String,
    #[diesel(sql_type = Jsonb)]
    columns: Value,
}

/// The messages, the leads, and every lead that has held one of the keys.
pub async fn rows(
    mut conn: &Conn,
    wamids: Vec<&str>,
    keys: Vec<&Key>,
    leads: Vec<PersonId>,
) -> QueryResult<BTreeMap<RowName, Columns>> {
    let query = statement!("snapshot_rows").bind("wamids", wamids).bind("keys", keys).bind("leads", leads);
    let named = |Row { id, wamid, columns }| {
        let Value::Object(columns) = columns else { return None };
        Some((id.map_or(RowName::Wamid(wamid), RowName::Lead), columns))
    };
    Ok(query.load::<Row>(&mut conn).await?.into_iter().filter_map(named).collect())
}
