//! The status guard. It is the `WHERE` of an update: nothing reads a status, decides, and writes.

use bustia_rules::delivery_status::DeliveryStatus;
use bustia_rules::message::Merged;
use diesel::prelude::{BoolExpressionMethods, ExpressionMethods, QueryDsl, QueryResult};
use diesel_async::RunQueryDsl;

use super::tables::status_times;
use crate::postgres::Conn;
use crate::postgres::schema::message_rows;
use crate::postgres::statement::PreparedOnce;

/// Returns the wamids that moved to `new`. The caller must already hold their row locks, since an
/// update takes them in no set order.
pub async fn advance(
    mut conn: &Conn,
    new: DeliveryStatus,
    rows: Vec<&Merged<'_>>,
) -> QueryResult<Vec<String>> {
    use message_rows::{status, table, wamid};

    if rows.is_empty() {
        return Ok(Vec::new());
    }
    let wamids: Vec<_> = rows.iter().map(|row| row.wamid()).collect();
    let allowed_previous: Vec<_> = new.allowed_previous().iter().map(|previous| previous.name()).collect();
    let guarded =
        table.filter(wamid.eq_any(wamids)).filter(status.is_null().or(status.eq_any(allowed_previous)));
    let change = (status.eq(new.name()), status_times::of(new, &rows));
    PreparedOnce(diesel::update(guarded).set(change).returning(wamid)).load(&mut conn).await
}
