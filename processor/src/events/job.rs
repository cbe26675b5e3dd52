//! Keeps a task running for each destination, which delivers to it whenever it wins the lease.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use bustia_rules::event::EventType;
use bustia_shared::stream::parse_age;
use prometheus_client::registry::Registry;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::lead_updates::LeadUpdates;
use super::owner::Courier;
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
    wants_turns: Arc<AtomicBool>,
    shutdown: &CancellationToken,
) -> anyhow::Result<()> {
    let outcomes = ["delivered", "failed", "exhausted"];
    let courier = Courier {
        queue: queue.clone(),
        client: crate::http::client(post::TIMEOUT)?,
        retries: RetryPolicy(settings.event_retry_waits.clone()),
        outcomes: Counters::new(
            metrics,
            "events",
            "Attempts to deliver an event, by outcome",
            "outcome",
            &outcomes,
        ),
    };
    let all = Destinations {
        courier,
        wants_lead_updates: Arc::default(),
        wants_turns,
        running: HashMap::new(),
        tasks: TaskTracker::new(),
        shutdown: shutdown.clone(),
    };
    let (tasks, shutdown) = (all.tasks.clone(), shutdown.clone());
    runner.add(LeadUpdates { queue: queue.clone(), is_wanted: all.wants_lead_updates.clone() });
    runner.add(all);
    runner.wait_for(async move {
        shutdown.cancelled().await;
        tasks.close();
        tasks.wait().await;
    });
    Ok(())
}

struct Destinations {
    courier: Courier,
    wants_lead_updates: Arc<AtomicBool>,
    wants_turns: Arc<AtomicBool>,
    /// What stops each task, by its destination's name.
    running: HashMap<String, CancellationToken>,
    tasks: TaskTracker,
    shutdown: CancellationToken,
}

impl Job for Destinations {
    const NAME: &'static str = "outbox";
    const HAS_SHORT_TURNS: bool = true;

    /// During an outage the tasks stay as they are.
    async fn turn(&mut self) -> anyhow::Result<Next> {
        let wanted = destinations::all(&*self.courier.queue.database.pooled().await?).await?;
        let removed =
            self.running.extract_if(|name, _| wanted.iter().all(|destination| destination.name != *name));
        removed.for_each(|(_, stop)| stop.cancel());
        for destination in wanted {
            if EventType::LeadUpdated.is_among(&destination.types) {
                self.wants_lead_updates.store(true, Ordering::Relaxed);
            }
            if EventType::TurnReady.is_among(&destination.types) {
                self.wants_turns.store(true, Ordering::Relaxed);
            }
            if !self.running.contains_key(&destination.name) {
                self.start(destination.name);
            }
        }
        Ok(Next::WhileBusy(RELOAD_EVERY))
    }
}

impl Destinations {
    fn start(&mut self, name: String) {
        let stop = self.shutdown.child_token();
        self.running.insert(name.clone(), stop.clone());
        self.tasks.spawn(self.courier.clone().serve(name, stop));
    }
}
