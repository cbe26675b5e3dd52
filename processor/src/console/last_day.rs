//! The last day's traffic, by Meta's time, for the console. Triggers count the messages as they change.

use chrono::{DateTime, Utc};
use diesel::prelude::*;
use diesel::sql_types::{BigInt, Timestamptz};
use diesel_async::RunQueryDsl;

use crate::postgres::Conn;
use crate::postgres::schema::message_counts;
use crate::postgres::schema::send_rows;
use crate::postgres::statement::statement;

#[derive(QueryableByName)]
pub struct InMinute {
    #[diesel(sql_type = Timestamptz)]
    pub minute: DateTime<Utc>,
    #[diesel(sql_type = BigInt)]
    pub count: i64,
}

#[derive(QueryableByName)]
#[diesel(table_name = message_counts)]
pub struct Messages {
    #[diesel(embed)]
    pub tally: InMinute,
    pub direction: String,
    pub status: Option<String>,
    pub error_code: Option<i32>,
    pub error_title: Option<String>,
}

pub async fn messages(mut conn: &Conn, since: DateTime<Utc>) -> QueryResult<Vec<Messages>> {
    statement!("last_day").bind("since", since).load(&mut conn).await
}

pub async fn leads(mut conn: &Conn, since: DateTime<Utc>) -> QueryResult<Vec<InMinute>> {
    statement!("leads_of_last_day").bind("since", since).load(&mut conn).await
}

#[derive(QueryableByName)]
#[diesel(table_name = send_rows)]
pub struct RefusedSends {
    pub error_code: Option<i32>,
    pub reason: Option<String>,
    #[diesel(sql_type = BigInt)]
    pub count: i64,
}

pub async fn refused_sends(mut conn: &Conn, since: DateTime<Utc>) -> QueryResult<Vec<RefusedSends>> {
    statement!("refused_sends").bind("since", since).load(&mut conn).await
}
