//! The causes of alarms that an operator has seen.

use diesel::prelude::*;
use diesel_async::RunQueryDsl;

use crate::postgres::Conn;
use crate::postgres::schema::acknowledgements;

/// For alarms whose cause goes on after it is acknowledged, such as a restriction by Meta.
pub async fn acknowledge_causes(mut conn: &Conn, alarm: &str, causes: &[&str]) -> QueryResult<usize> {
    let row = |cause| (acknowledgements::alarm.eq(alarm), acknowledgements::cause.eq(cause));
    let rows: Vec<_> = causes.iter().map(row).collect();
    diesel::insert_into(acknowledgements::table)
        .values(rows)
        .on_conflict_do_nothing()
        .execute(&mut conn)
        .await
}

pub async fn acknowledged_among(mut conn: &Conn, causes: Vec<&str>) -> QueryResult<Vec<String>> {
    let rows = acknowledgements::table.filter(acknowledgements::cause.eq_any(causes));
    rows.select(acknowledgements::cause).load(&mut conn).await
}
