//! Beside the requests: reaching NATS, following the routes, and for each business keeping its stream in being and
//! answering its roll call.

use std::sync::Arc;
use std::time::Duration;

use async_nats::Client;
use bustia_shared::health::Health;
use bustia_shared::roll_call::{self, Answer};
use bustia_shared::settings::BadSetting;
use bustia_shared::throttle::Throttle;
use bustia_shared::{nats, stream};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;

use super::Gateway;
use super::config::Config;
use crate::report::record;
use crate::routing::business::Business;

const EVERY: Duration = Duration::from_secs(1);
/// So that room is noticed as soon as it is made.
const WHILE_FULL: Duration = Duration::from_millis(50);

pub struct Upkeep<'a> {
    pub gateway: &'a Gateway,
    pub config: &'a Config,
    pub health: &'a Health,
}

impl Upkeep<'_> {
    /// `routed` are the businesses that the routes named at start-up. Returns only on a bad setting.
    pub async fn run(&self, routed: Vec<Arc<Business>>) -> anyhow::Result<()> {
        let on_nats = async {
            let client = self.config.nats.wait_for_connection().await?;
            tokio::select! {
                ended = self.serve(&self.gateway.router.main, &client) => ended,
                never = self.follow_routes(routed, &client) => never,
            }
        };
        let on_its_own = async {
            loop {
                self.health.check_in("upkeep");
                self.gateway.tally.check_secrets(&self.gateway.secrets);
                tokio::time::sleep(EVERY).await;
            }
        };
        tokio::select! {
            ended = on_nats => ended,
            ended = on_its_own => ended,
        }
    }

    async fn follow_routes(&self, routed: Vec<Arc<Business>>, client: &Client) -> ! {
        let serve = async |business: Arc<Business>| {
            business.retired.run_until_cancelled(self.serve(&business, client)).await
        };
        let mut upkeeps: FuturesUnordered<_> = routed.into_iter().map(serve).collect();
        let (mut ticks, log) = (tokio::time::interval(EVERY), Throttle::default());
        loop {
            tokio::select! {
                Some(_) = upkeeps.next() => {}
                _ = ticks.tick() => match self.gateway.router.reload(&self.config.routes) {
                    Ok(added) => upkeeps.extend(added.into_iter().map(serve)),
                    Err(error) if log.allows() => tracing::warn!("keeping the old routes: {error}"),
                    Err(_) => {}
                },
            }
        }
    }

    async fn serve(&self, business: &Business, client: &Client) -> anyhow::Result<()> {
        let jetstream = async_nats::jetstream::new(client.clone());
        let report =
            || Answer::Gateway(business.own_part_of(self.gateway.tally.report(&self.gateway.secrets)));
        tokio::select! {
            ended = roll_call::attend(client.clone(), business.namespace.clone(), report) => ended,
            ended = self.tend_stream(business, client) => ended,
            never = record::keep(&self.gateway.secrets, jetstream, &business.namespace) => never,
        }
    }

    /// Only the main namespace can stop the gateway or make it unready, since the others must not stop one another.
    async fn tend_stream(&self, business: &Business, client: &Client) -> anyhow::Result<()> {
        let (jetstream, Business { namespace, publisher, .. }) =
            (async_nats::jetstream::new(client.clone()), business);
        let (stream_log, payload_log) = (Throttle::default(), Throttle::default());
        let is_main = *business == *self.gateway.router.main;
        let mut may_stop = is_main;
        loop {
            let mut is_up = false;
            if nats::is_connected(client) {
                let before = publisher.rewinds.highest();
                match stream::ensure(&jetstream, namespace, &self.config.limits).await {
                    Ok(stream) => {
                        publisher.open(client, stream.cached_info());
                        publisher.rewinds.saw_end(stream.cached_info().state.last_sequence, before);
                        (is_up, may_stop) = (true, false);
                    }
                    Err(error) if error.is::<BadSetting>() && may_stop => return Err(error),
                    Err(error) if stream_log.allows() => {
                        tracing::warn!(%namespace, "waiting for the stream: {error:#}")
                    }
                    Err(_) => {}
                }
            }
            if is_main {
                self.health.report("NATS", is_up);
                if let Some(problem) = stream::max_payload_problem(client).filter(|_| payload_log.allows()) {
                    tracing::error!("{problem}");
                }
            }
            tokio::time::sleep(if publisher.is_full() { WHILE_FULL } else { EVERY }).await;
        }
    }
}
