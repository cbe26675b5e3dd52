//! Which alarms have been announced, shared so that however many watchers run, one announces each change.

use super::alarms::NATS_DOWN;
use crate::services::Services;
use crate::store::installation;

/// True for the one caller that changes the record. It is kept in NATS, so that it works while the
/// database is down; only the alarm about NATS itself is kept in the database.
pub async fn flip(services: &Services, alarm: &str, is_raised: bool) -> anyhow::Result<bool> {
    if alarm == NATS_DOWN {
        return Ok(installation::set_nats_alarm(&*services.database.pooled().await?, is_raised).await?);
    }
    services.broker().await?.flip_alarm(alarm, is_raised).await
}
