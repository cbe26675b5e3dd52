//! A group member's statuses: a row for each one reached, so there is no order to guard.

use bustia_rules::item::MemberStatus;
use bustia_rules::party::Key;
use bustia_rules::time::Time;
use diesel::prelude::*;
use diesel_async::RunQueryDsl;

use crate::postgres::Conn;
use crate::postgres::schema::group_status_rows;
use crate::postgres::statement::statement;

#[derive(QueryableByName)]
#[diesel(table_name = group_status_rows)]
pub struct NewStatus {
    pub wamid: String,
    pub member: Key,
    pub status: String,
}

/// `rows` must hold each (wamid, member, status) once. Returns those that are new.
pub async fn upsert(mut conn: &Conn, rows: &[(Time, &MemberStatus)]) -> QueryResult<Vec<NewStatus>> {
    if rows.is_empty() {
        return Ok(Vec::new());
    }
    statement!("upsert_group_statuses")
        .column("wamid", rows, |(_, row)| row.wamid.as_str())
        .column("member", rows, |(_, row)| &row.member)
        .column("status", rows, |(_, row)| row.status.name())
        .column("occurred_at", rows, |(at, _)| *at)
        .column("payload", rows, |(_, row)| row.payload.as_str())
        .load(&mut conn)
        .await
}
