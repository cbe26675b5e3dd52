//! The last day's traffic, by Meta's time, for the console.

use chrono::{DateTime, Utc};
use diesel::prelude::*;
use diesel::sql_types::{BigInt, Timestamptz};
use diesel_async::RunQueryDsl;

use crate::postgres::Conn;
use crate::postgres::schema::message_rows;
use crate::postgres::statement::statement;

/// No more rows are read, so that the page stays quick on a busy day.
pub const MOST_COUNTED: i64 = 200_000;

#[derive(QueryableByName)]
pub struct InMinute {
    #[diesel(sql_type = Timestamptz)]
    pub minute: DateTime<Utc>,
    #[diesel(sql_type = BigInt)]
    pub count: i64,
}

#[derive(QueryableByName)]
#[diesel(table_name = message_rows)]
pub struct Messages {
    #[diesel(embed)]
    pub tally: InMinute,
    pub direction: String,
    pub status: Option<String>,
    pub error_code: Option<i32>,
    /// Of one of them, as JSON.
    pub errors: Option<String>,
}

pub async fn messages(mut conn: &Conn, since: DateTime<Utc>) -> QueryResult<Vec<Messages>> {
    statement!("last_day").bind("since", since).bind("limit", MOST_COUNTED).load(&mut conn).await
}

pub async fn leads(mut conn: &Conn, since: DateTime<Utc>) -> QueryResult<Vec<InMinute>> {
    statement!("leads_of_last_day").bind("since", since).bind("limit", MOST_COUNTED).load(&mut conn).await
}
