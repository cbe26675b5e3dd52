//! What Meta's notices have said about the account, its numbers and its templates.

use bustia_rules::item::AccountNotice;
use bustia_whatsapp::concerns::{self, Concern};
use chrono::Utc;
use diesel::prelude::*;
use diesel_async::RunQueryDsl;

use crate::postgres::Conn;
use crate::postgres::schema::notices;

/// Of each field.
const LATEST_READ: i64 = 200;

/// Newest first; of one field, if it is given.
pub async fn account_notices(
    mut conn: &Conn,
    only: Option<&str>,
    skip: i64,
    limit: i64,
) -> QueryResult<Vec<AccountNotice>> {
    use notices::{about_account, account_id, field, id, kind, last_seen_at, payload};
    let mut latest = notices::table
        .filter(about_account)
        .order((last_seen_at.desc(), id.desc()))
        .offset(skip)
        .limit(limit)
        .into_boxed();
    if let Some(only) = only {
        latest = latest.filter(field.eq(only));
    }
    latest.select((id, field, kind, account_id, last_seen_at, payload)).load(&mut conn).await
}

/// What Meta's notices say is in force, acknowledged or not.
pub async fn concerns_in_force(conn: &Conn) -> diesel::QueryResult<Vec<Concern>> {
    let of_each_field = concerns::FIELDS.map(|field| account_notices(conn, Some(field), 0, LATEST_READ));
    let mut notices: Vec<_> =
        futures_util::future::try_join_all(of_each_field).await?.into_iter().flatten().collect();
    notices.sort_by_key(|notice| (notice.last_seen_at, notice.id));
    Ok(concerns::in_force(&notices, Utc::now()))
}
