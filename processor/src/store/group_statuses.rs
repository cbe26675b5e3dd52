//! A group member's statuses: a row for each one reached, so there is no order to guard.

use diesel::QueryResult;

use super::Conn;
use super::sql::sql;
use crate::domain::item::MemberStatus;
use crate::domain::time::Time;

/// `rows` must hold each (wamid, member, status) once. Returns those that are new.
pub async fn upsert(
    conn: &Conn,
    rows: &[(Time, &MemberStatus)],
) -> QueryResult<Vec<(String, String, String)>> {
    if rows.is_empty() {
        return Ok(Vec::new());
    }
    sql("with written as (
             insert into bustia.group_status_rows as s (wamid, member, status, occurred_at, payload)
             select * from unnest($1, $2, $3, $4, $5)
             on conflict (wamid, member, status) do update set occurred_at = excluded.occurred_at, payload = excluded.payload
             where (excluded.occurred_at, excluded.payload) < (s.occurred_at, s.payload)
             returning wamid, member, status, xmax = 0 as is_new)
         select wamid, member, status from written where is_new")
    .column(rows, |(_, row)| row.wamid.as_str())
    .column(rows, |(_, row)| &row.member)
    .column(rows, |(_, row)| row.status.name())
    .column(rows, |(at, _)| *at)
    .column(rows, |(_, row)| row.payload.as_str())
    .load(conn)
    .await
}
