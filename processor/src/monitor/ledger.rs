//! Which alarms have been announced, shared so that however many watchers run, one announces each change.

use async_nats::jetstream::context::PublishErrorKind;
use async_nats::jetstream::message::PublishMessage;
use async_nats::jetstream::stream::Config;

use super::alarms::NATS_DOWN;
use crate::broker;
use crate::services::Services;
use crate::store::installation;

const RAISED: &[u8] = b"raised";
const CLEAR: &[u8] = b"clear";

/// True for the one caller that changes the record. It is kept in NATS, so that it works while the
/// database is down; only the alarm about NATS itself is kept in the database.
pub async fn flip(services: &Services, alarm: &str, is_raised: bool) -> anyhow::Result<bool> {
    if alarm == NATS_DOWN {
        return Ok(installation::set_nats_alarm(&*services.database.pooled().await?, is_raised).await?);
    }
    let broker = services.broker().await?;
    let stream =
        broker.side_stream("alarms", Config { max_messages_per_subject: 1, ..Config::default() }).await?;
    let subject = broker.namespace.subject(&format!("alarms.{alarm}"));
    let last = broker::none_if_missing(stream.get_last_raw_message_by_subject(&subject).await)?;
    if last.as_ref().is_some_and(|last| last.payload == RAISED) == is_raised {
        return Ok(false);
    }
    let change = PublishMessage::build()
        .expected_last_subject_sequence(last.map_or(0, |last| last.sequence))
        .payload(if is_raised { RAISED } else { CLEAR }.into());
    match broker.jetstream.send_publish(subject, change).await?.await {
        Ok(_) => Ok(true),
        Err(error) if error.kind() == PublishErrorKind::WrongLastSequence => Ok(false),
        Err(error) => Err(error.into()),
    }
}
