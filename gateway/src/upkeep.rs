//! Beside the requests: reaching NATS, keeping the stream in being, and answering the roll call.

use std::time::Duration;

use bustia_shared::health::Health;
use bustia_shared::roll_call::{self, Answer};
use bustia_shared::settings::BadSetting;
use bustia_shared::throttle::Throttle;
use bustia_shared::{nats, stream};

use crate::Gateway;
use crate::config::Config;

const EVERY: Duration = Duration::from_secs(1);
/// So that room is noticed as soon as it is made.
const WHILE_FULL: Duration = Duration::from_millis(50);

/// Returns only on a bad setting.
pub async fn run(gateway: &Gateway, config: &Config, health: &Health) -> anyhow::Result<()> {
    let on_nats = async {
        let client = config.nats.wait_for_connection().await?;
        let report =
            || Answer::Gateway(gateway.tally.report(&gateway.secrets, gateway.publisher.witness.rewind()));
        tokio::select! {
            ended = roll_call::attend(client.clone(), config.nats.namespace.clone(), report) => ended,
            ended = tend_stream(gateway, config, health, client) => ended,
        }
    };
    let on_its_own = async {
        loop {
            health.check_in("upkeep");
            gateway.tally.check_secrets(&gateway.secrets);
            tokio::time::sleep(EVERY).await;
        }
    };
    tokio::select! {
        ended = on_nats => ended,
        ended = on_its_own => ended,
    }
}

async fn tend_stream(
    gateway: &Gateway,
    config: &Config,
    health: &Health,
    client: async_nats::Client,
) -> anyhow::Result<()> {
    let jetstream = async_nats::jetstream::new(client.clone());
    let (stream_log, payload_log) = (Throttle::default(), Throttle::default());
    let mut has_opened = false;
    loop {
        if nats::is_connected(&client) {
            let before = gateway.publisher.witness.highest();
            let stream = stream::ensure(&jetstream, &config.nats.namespace, &config.limits).await;
            health.report("NATS", stream.is_ok());
            match stream {
                Ok(stream) => {
                    gateway.publisher.open(&jetstream, stream.cached_info());
                    gateway.publisher.witness.saw_end(stream.cached_info().state.last_sequence, before);
                    has_opened = true;
                }
                Err(error) if error.is::<BadSetting>() && !has_opened => return Err(error),
                Err(error) if stream_log.allows() => tracing::warn!("waiting for the stream: {error:#}"),
                Err(_) => {}
            }
            if let Some(problem) = stream::max_payload_problem(&client).filter(|_| payload_log.allows()) {
                tracing::error!("{problem}");
            }
        } else {
            health.report("NATS", false);
        }
        tokio::time::sleep(if gateway.publisher.is_full() { WHILE_FULL } else { EVERY }).await;
    }
}
