//! What holds for the whole database.

use bustia_rules::time::Time;
use diesel::prelude::*;
use diesel_async::RunQueryDsl;

use super::Conn;
use super::schema::installation::{
    horizon as purged_before, namespace as owner, nats_alarm_raised, table as installation,
};

pub async fn horizon(mut conn: &Conn) -> QueryResult<Option<Time>> {
    installation.select(purged_before).get_result(&mut conn).await
}

/// It only moves forward, so what was purged stays purged if the period is later lengthened.
pub async fn advance_horizon(mut conn: &Conn, to: Time) -> QueryResult<usize> {
    let earlier = installation.filter(purged_before.is_null().or(purged_before.lt(to)));
    diesel::update(earlier).set(purged_before.eq(to)).execute(&mut conn).await
}

pub async fn namespace(mut conn: &Conn) -> QueryResult<Option<String>> {
    installation.select(owner).get_result(&mut conn).await
}

/// Does nothing if another namespace came first.
pub async fn claim_for(mut conn: &Conn, namespace: &str) -> QueryResult<usize> {
    diesel::update(installation.filter(owner.is_null())).set(owner.eq(namespace)).execute(&mut conn).await
}

/// True for the one caller that changed it.
pub async fn set_nats_alarm(mut conn: &Conn, is_raised: bool) -> QueryResult<bool> {
    let change = diesel::update(installation.filter(nats_alarm_raised.ne(is_raised)))
        .set(nats_alarm_raised.eq(is_raised));
    Ok(change.execute(&mut conn).await? > 0)
}
