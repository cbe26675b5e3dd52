//! Delivers events, at least once. Each destination has a lane of its own, so a dead one delays no other.

pub mod alarms;
pub mod backlog;
pub mod command;
mod deliveries;
pub mod destinations;
pub mod event_schemas;
mod gaps;
mod lane;
mod lead_updates;
mod pace;
mod post;
mod sample;
mod signing;
mod slots;

use std::collections::HashMap;
use std::time::Duration;

use bustia_rules::event::EventType;
use bustia_shared::health::Health;
use bustia_shared::stream::parse_age;
use bustia_shared::throttle::Throttle;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use self::lane::Lane;
use crate::metrics::Counters;
use crate::queue::Queue;
use crate::queue::retry::RetryPolicy;

/// The highest limit that a destination can be given.
pub const MOST_IN_FLIGHT: u16 = 1000;
const RELOAD_EVERY: Duration = Duration::from_secs(1);

#[derive(clap::Args, Clone, Debug)]
#[command(next_help_heading = "Settings")]
pub struct EventSettings {
    /// The waits between attempts to deliver an event; after the last, it is exhausted
    #[arg(long, env = "BUSTIA_EVENT_RETRY_WAITS", default_value = "5s,30s,5m,30m,2h,5h,10h,10h")]
    #[arg(value_delimiter = ',', value_parser = parse_age)]
    event_retry_waits: Vec<Duration>,
}

/// Keeps a lane running for each destination. At shutdown, waits for the deliveries in hand.
pub async fn run(
    queue: &Queue,
    health: &Health,
    outcomes: Counters,
    settings: &EventSettings,
    shutdown: &CancellationToken,
) -> anyhow::Result<()> {
    let client = crate::http::client(post::TIMEOUT)?;
    let (mut running, mut lanes) = (HashMap::<String, CancellationToken>::new(), JoinSet::new());
    let (mut announces_updates, mut wake_ups) = (false, queue.wake_ups());
    while !shutdown.is_cancelled() {
        health.check_in("outbox");
        // During an outage, which the consumer reports, the lanes stay as they are.
        let wanted = async { anyhow::Ok(destinations::all(&*queue.database.pooled().await?).await?) }.await;
        if let Ok(wanted) = &wanted {
            let removed =
                running.extract_if(|name, _| wanted.iter().all(|destination| destination.name != *name));
            removed.for_each(|(_, stop)| stop.cancel());
        }
        for destination in wanted.unwrap_or_default() {
            if !announces_updates && EventType::LeadUpdated.is_among(&destination.types) {
                announces_updates = true;
                let (queue, stop) = (queue.clone(), shutdown.clone());
                lanes.spawn(async move { lead_updates::run(&queue, &stop).await });
            }
            running.entry(destination.name).or_insert_with_key(|name| {
                let lane = Lane {
                    name: name.clone(),
                    client: client.clone(),
                    retries: RetryPolicy(settings.event_retry_waits.clone()),
                    outcomes: outcomes.clone(),
                    gaps: Default::default(),
                    pace: Default::default(),
                    log: Throttle::default(),
                };
                let (queue, stop) = (queue.clone(), shutdown.child_token());
                let its_stop = stop.clone();
                lanes.spawn(async move { queue.run(&lane, &its_stop).await });
                stop
            });
        }
        lanes.try_join_next().transpose()?;
        tokio::time::timeout(RELOAD_EVERY, shutdown.cancelled()).await.ok();
        if queue.activity.is_idle() {
            shutdown.run_until_cancelled(Queue::rest(&mut wake_ups)).await;
        }
    }
    lanes.join_all().await;
    Ok(())
}
