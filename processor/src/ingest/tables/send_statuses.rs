//! What a status tells about one of Bustia's own sends.

use bustia_rules::delivery_status::DeliveryStatus;
use bustia_rules::message::MessageItem;
use bustia_rules::meta_error;
use bustia_rules::send::State;
use diesel::prelude::*;
use diesel_async::RunQueryDsl;

use crate::postgres::Conn;
use crate::postgres::statement::statement;
use crate::postgres::wake::WAKE_CHANNEL;

/// `statuses` must be sorted by the id of their send, with one for each call.
pub async fn note_statuses(mut conn: &Conn, statuses: &[&MessageItem]) -> QueryResult<usize> {
    if statuses.is_empty() {
        return Ok(0);
    }
    let state = |status: &&MessageItem| match status.delivery.status {
        Some(DeliveryStatus::Failed) => State::Failed.name(),
        _ => State::Accepted.name(),
    };
    let codes = statuses.iter().filter_map(|status| status.delivery.errors.as_ref()?.first_code);
    let passing_codes: Vec<_> =
        codes.filter(|code| meta_error::of_status_that_passes(*code).is_some()).collect();
    statement!("note_send_statuses")
        .column("id", statuses, |status| status.delivery.send_id())
        .column("call", statuses, |status| status.delivery.send.as_ref().map(|tag| tag.call))
        .column("state", statuses, state)
        .column("wamid", statuses, |status| status.wamid.as_str())
        .column("party", statuses, |status| status.party.as_ref())
        .column("phone_number_id", statuses, |status| status.phone_number_id.as_deref())
        .column("at", statuses, |status| status.occurred_at)
        .column("error_code", statuses, |status| status.delivery.errors.as_ref()?.first_code)
        .column("reason", statuses, |status| Some(status.delivery.errors.as_ref()?.first_reason.as_str()))
        .column("passing_codes", &passing_codes, |code| *code)
        .bind("channel", WAKE_CHANNEL)
        .execute(&mut conn)
        .await
}
