//! Delivers events, at least once. Each destination has two lanes of its own, one for status changes
//! and one for the rest, so neither a dead destination nor a campaign delays anything else.

mod lane;
pub mod signing;

use std::collections::HashMap;
use std::time::Duration;

use bustia_shared::stream::parse_age;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use self::lane::Lane;
use crate::metrics::Counters;
use crate::queue::Queue;
use crate::queue::retry::RetryPolicy;
use crate::store::destinations::{self, Destination};
use bustia_shared::health::Health;
use bustia_shared::throttle::Throttle;

const RELOAD_EVERY: Duration = Duration::from_secs(1);

#[derive(clap::Args, Clone, Debug)]
#[command(next_help_heading = "Settings")]
pub struct EventSettings {
    /// The waits between attempts to deliver an event; after the last, it is exhausted
    #[arg(long, env = "BUSTIA_EVENT_RETRY_WAITS", default_value = "5s,30s,5m,30m,2h,5h,10h,10h")]
    #[arg(value_delimiter = ',', value_parser = parse_age)]
    event_retry_waits: Vec<Duration>,
}

/// Keeps two lanes running for each destination. At shutdown, waits for the deliveries in hand.
pub async fn run(
    queue: &Queue,
    health: &Health,
    outcomes: Counters,
    settings: &EventSettings,
    shutdown: &CancellationToken,
) -> anyhow::Result<()> {
    let client = crate::http::client(lane::TIMEOUT)?;
    let mut running = HashMap::<String, (Destination, CancellationToken)>::new();
    let mut lanes = JoinSet::new();
    while !shutdown.is_cancelled() {
        health.check_in("outbox");
        // During an outage, which the consumer reports, the lanes stay as they are.
        if let Ok(wanted) =
            async { anyhow::Ok(destinations::all(&*queue.database.pooled().await?).await?) }.await
        {
            running
                .extract_if(|_, (destination, _)| !wanted.contains(destination))
                .for_each(|(_, (_, stop))| stop.cancel());
            for destination in wanted {
                running.entry(destination.name.clone()).or_insert_with(|| {
                    let stop = shutdown.child_token();
                    for is_bulk in [false, true] {
                        let lane = Lane {
                            destination: destination.clone(),
                            is_bulk,
                            client: client.clone(),
                            retries: RetryPolicy(settings.event_retry_waits.clone()),
                            outcomes: outcomes.clone(),
                            log: Throttle::default(),
                        };
                        let (queue, stop) = (queue.clone(), stop.clone());
                        lanes.spawn(async move { queue.run(&lane, &stop).await });
                    }
                    (destination, stop)
                });
            }
        }
        lanes.try_join_next().transpose()?;
        tokio::time::timeout(RELOAD_EVERY, shutdown.cancelled()).await.ok();
    }
    lanes.join_all().await;
    Ok(())
}
