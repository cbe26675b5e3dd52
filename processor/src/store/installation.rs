//! What holds for the whole database.

use chrono::{DateTime, Utc};
use diesel::QueryResult;
use serde::Deserialize;

use super::Conn;
use super::sql::sql;
use crate::domain::erasure::StoredKey;

/// What every ingest transaction must respect.
#[derive(Deserialize)]
pub struct Rules {
    pub purged_before: Option<DateTime<Utc>>,
    pub wanted_events: Vec<String>,
    pub erasure_keys: Vec<StoredKey>,
}

pub async fn rules(conn: &Conn) -> QueryResult<Rules> {
    let query = "select purged_before,
                        array(select distinct unnest(types) from bustia.destinations) as wanted_events,
                        array(select k from bustia.erasure_keys k) as erasure_keys
                 from bustia.installation";
    sql(query).records(conn).await?.pop().ok_or(diesel::NotFound)
}

pub async fn namespace(conn: &Conn) -> QueryResult<Option<String>> {
    sql("select namespace from bustia.installation").one(conn).await
}

/// Returns the owner, which is `namespace` unless another came first.
pub async fn claim_for(conn: &Conn, namespace: &str) -> QueryResult<String> {
    sql("update bustia.installation set namespace = coalesce(namespace, $1) returning namespace")
        .bind(namespace)
        .one(conn)
        .await
}

/// True for the one caller that changed it.
pub async fn set_nats_alarm(conn: &Conn, is_raised: bool) -> QueryResult<bool> {
    let change = sql("update bustia.installation set nats_alarm_raised = $1 where nats_alarm_raised <> $1");
    Ok(change.bind(is_raised).execute(conn).await? > 0)
}
