//! Keeps a lane running for each destination.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use bustia_rules::event::EventType;
use bustia_shared::stream::parse_age;
use bustia_shared::throttle::Throttle;
use prometheus_client::registry::Registry;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::lane::Lane;
use super::lead_updates::LeadUpdates;
use super::{destinations, post};
use crate::jobs::{Job, Next, Runner};
use crate::metrics::Counters;
use crate::queue::Queue;
use crate::queue::retry::RetryPolicy;

const RELOAD_EVERY: Duration = Duration::from_secs(1);

#[derive(clap::Args, Clone, Debug)]
#[command(next_help_heading = "Settings")]
pub struct EventSettings {
    /// The waits between attempts to deliver an event; after the last, it is exhausted
    #[arg(long, env = "BUSTIA_EVENT_RETRY_WAITS", default_value = "5s,30s,5m,30m,2h,5h,10h,10h")]
    #[arg(value_delimiter = ',', value_parser = parse_age)]
    event_retry_waits: Vec<Duration>,
}

/// At shutdown the runner waits for the deliveries in hand.
pub fn register(
    runner: &mut Runner,
    queue: &Queue,
    settings: &EventSettings,
    metrics: &mut Registry,
    shutdown: &CancellationToken,
) -> anyhow::Result<()> {
    let outcomes = ["delivered", "failed", "exhausted"];
    let lanes = Lanes {
        queue: queue.clone(),
        client: crate::http::client(post::TIMEOUT)?,
        retry_waits: settings.event_retry_waits.clone(),
        outcomes: Counters::new(
            metrics,
            "events",
            "Attempts to deliver an event, by outcome",
            "outcome",
            &outcomes,
        ),
        wants_lead_updates: Arc::default(),
        running: HashMap::new(),
        tasks: TaskTracker::new(),
        shutdown: shutdown.clone(),
    };
    let (tasks, shutdown) = (lanes.tasks.clone(), shutdown.clone());
    runner.add(LeadUpdates { queue: queue.clone(), is_wanted: lanes.wants_lead_updates.clone() });
    runner.add(lanes);
    runner.wait_for(async move {
        shutdown.cancelled().await;
        tasks.close();
        tasks.wait().await;
    });
    Ok(())
}

struct Lanes {
    queue: Queue,
    client: reqwest::Client,
    retry_waits: Vec<Duration>,
    outcomes: Counters,
    wants_lead_updates: Arc<AtomicBool>,
    /// What stops each lane, by its destination's name.
    running: HashMap<String, CancellationToken>,
    tasks: TaskTracker,
    shutdown: CancellationToken,
}

impl Job for Lanes {
    const NAME: &'static str = "outbox";
    const HAS_SHORT_TURNS: bool = true;

    /// During an outage the lanes stay as they are.
    async fn turn(&mut self) -> anyhow::Result<Next> {
        let wanted = destinations::all(&*self.queue.database.pooled().await?).await?;
        let removed =
            self.running.extract_if(|name, _| wanted.iter().all(|destination| destination.name != *name));
        removed.for_each(|(_, stop)| stop.cancel());
        for destination in wanted {
            if EventType::LeadUpdated.is_among(&destination.types) {
                self.wants_lead_updates.store(true, Ordering::Relaxed);
            }
            if !self.running.contains_key(&destination.name) {
                self.start(destination.name);
            }
        }
        Ok(Next::WhileBusy(RELOAD_EVERY))
    }
}

impl Lanes {
    fn start(&mut self, name: String) {
        let (queue, stop) = (self.queue.clone(), self.shutdown.child_token());
        self.running.insert(name.clone(), stop.clone());
        let lane = Lane {
            name,
            client: self.client.clone(),
            retries: RetryPolicy(self.retry_waits.clone()),
            outcomes: self.outcomes.clone(),
            gaps: Default::default(),
            pace: Default::default(),
            log: Throttle::default(),
        };
        self.tasks.spawn(async move { queue.run(&lane, &stop).await });
    }
}
