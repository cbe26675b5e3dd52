//! The database's copy of the erasure log.

use chrono::{DateTime, Utc};
use diesel::QueryResult;

use super::Conn;
use super::sql::{Json, sql, to_json};
use crate::domain::erasure::Erasure;
use crate::domain::time::Period;

pub async fn save(conn: &Conn, erasure: &Erasure) -> QueryResult<usize> {
    let marks: Vec<_> = erasure.marks().collect();
    sql("with key as (insert into bustia.erasure_keys (proof, salt) values ($1, $2) on conflict do nothing),
              marks as (insert into bustia.erased_marks select * from unnest($3, $4, $5) on conflict do nothing)
         insert into bustia.erasures values ($6, $7::jsonb) on conflict do nothing")
    .bind(erasure.key.proof.as_str())
    .bind(erasure.key.salt.as_str())
    .column(&marks, |(hash, _)| hash.as_slice())
    .column(&marks, |(_, period)| period.since)
    .column(&marks, |(_, period)| period.until)
    .bind(erasure.id.as_str())
    .bind(to_json(erasure)?)
    .execute(conn)
    .await
}

pub async fn count(conn: &Conn) -> QueryResult<i64> {
    sql("select count(*) from bustia.erasures").one(conn).await
}

pub async fn has(conn: &Conn, id: &str) -> QueryResult<bool> {
    sql("select exists (select from bustia.erasures where id = $1)").bind(id).one(conn).await
}

pub async fn ids(conn: &Conn) -> QueryResult<Vec<String>> {
    sql("select id from bustia.erasures").load(conn).await
}

pub async fn get(conn: &Conn, id: &str) -> QueryResult<Erasure> {
    let Json(erasure) =
        sql("select record::json from bustia.erasures where id = $1").bind(id).one(conn).await?;
    Ok(erasure)
}

pub async fn covers_lead(conn: &Conn, id: i64) -> QueryResult<bool> {
    sql("select exists (select from bustia.erasures where record -> 'lead_ids' @> to_jsonb($1))")
        .bind(id)
        .one(conn)
        .await
}

pub async fn marks_among(conn: &Conn, hashes: Vec<&[u8]>) -> QueryResult<Vec<(Vec<u8>, Period)>> {
    let rows: Vec<(Vec<u8>, DateTime<Utc>, DateTime<Utc>)> =
        sql("select hash, since, until from bustia.erased_marks where hash = any($1)")
            .bind(hashes)
            .load(conn)
            .await?;
    Ok(rows
        .into_iter()
        .map(|(hash, since, until)| (hash, Period { since: since.into(), until: until.into() }))
        .collect())
}
