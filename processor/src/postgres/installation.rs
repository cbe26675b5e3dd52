//! What holds for the whole database.

use bustia_rules::time::Time;
use diesel::prelude::*;
use diesel_async::RunQueryDsl;

use super::Conn;
use super::schema::installation;

pub async fn horizon(mut conn: &Conn) -> QueryResult<Option<Time>> {
    installation::table.select(installation::horizon).get_result(&mut conn).await
}

/// How far retention has been applied to the log.
pub async fn swept_to(mut conn: &Conn) -> QueryResult<Option<chrono::DateTime<chrono::Utc>>> {
    installation::table.select(installation::swept_to).get_result(&mut conn).await
}

/// It only moves forward, so what was purged stays purged if the period is later lengthened.
pub async fn advance_horizon(mut conn: &Conn, to: Time) -> QueryResult<usize> {
    let earlier =
        installation::table.filter(installation::horizon.is_null().or(installation::horizon.lt(to)));
    diesel::update(earlier).set(installation::horizon.eq(to)).execute(&mut conn).await
}

pub async fn namespace(mut conn: &Conn) -> QueryResult<Option<String>> {
    installation::table.select(installation::namespace).get_result(&mut conn).await
}

/// Does nothing if another namespace came first.
pub async fn claim_for(mut conn: &Conn, namespace: &str) -> QueryResult<usize> {
    diesel::update(installation::table.filter(installation::namespace.is_null()))
        .set(installation::namespace.eq(namespace))
        .execute(&mut conn)
        .await
}

/// True for the one caller that changed it.
pub async fn set_nats_alarm(mut conn: &Conn, is_raised: bool) -> QueryResult<bool> {
    let change = diesel::update(installation::table.filter(installation::nats_alarm_raised.ne(is_raised)))
        .set(installation::nats_alarm_raised.eq(is_raised));
    Ok(change.execute(&mut conn).await? > 0)
}
