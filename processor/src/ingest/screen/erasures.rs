//! The erasures on record.

use bustia_rules::erasure::{Erasure, StoredKey};
use bustia_rules::party::PersonId;
use bustia_rules::time::Period;
use diesel::dsl::exists;
use diesel::prelude::*;
use diesel_async::RunQueryDsl;
use serde_json::json;

use crate::postgres::Conn;
use crate::postgres::schema::{erased_marks, erasure_keys, erasures};
use crate::postgres::statement::statement;
use crate::postgres::types::to_json;

pub async fn save(mut conn: &Conn, erasure: &Erasure) -> QueryResult<usize> {
    let marks: Vec<_> = erasure.marks().collect();
    statement!("save_erasure")
        .bind("proof", erasure.key.proof.as_str())
        .bind("salt", erasure.key.salt.as_str())
        .column("hash", &marks, |(hash, _)| hash.as_slice())
        .column("since", &marks, |(_, period)| period.since)
        .column("until", &marks, |(_, period)| period.until)
        .bind("id", erasure.id.as_str())
        .bind("record", to_json(erasure)?)
        .execute(&mut conn)
        .await
}

pub async fn keys(mut conn: &Conn) -> QueryResult<Vec<StoredKey>> {
    erasure_keys::table.select((erasure_keys::salt, erasure_keys::proof)).load(&mut conn).await
}

/// Those of the ids that are on record.
pub async fn among(mut conn: &Conn, ids: Vec<&str>) -> QueryResult<Vec<String>> {
    erasures::table.filter(erasures::id.eq_any(ids)).select(erasures::id).load(&mut conn).await
}

pub async fn covers_lead(mut conn: &Conn, id: PersonId) -> QueryResult<bool> {
    let naming_it = erasures::table.filter(erasures::record.contains(json!({"lead_ids": [id]})));
    diesel::select(exists(naming_it)).get_result(&mut conn).await
}

pub async fn marks_among(mut conn: &Conn, hashes: Vec<&[u8]>) -> QueryResult<Vec<(Vec<u8>, Period)>> {
    use erased_marks::{hash, since, table, until};
    if hashes.is_empty() {
        return Ok(Vec::new());
    }
    table.filter(hash.eq_any(hashes)).select((hash, (since, until))).load(&mut conn).await
}
