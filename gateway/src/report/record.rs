//! Keeps the record of refused signatures in NATS up to date.

use std::time::Duration;

use async_nats::jetstream;
use bustia_shared::namespace::Namespace;
use bustia_shared::refusals::{self, Refusals};
use bustia_shared::stream;
use bustia_shared::throttle::Throttle;

use crate::server::secrets::Secrets;

const EVERY: Duration = Duration::from_millis(200);

/// It starts by writing nothing, since a gateway that has just started has no evidence.
pub async fn keep(secrets: &Secrets, jetstream: jetstream::Context, namespace: &Namespace) -> ! {
    let (mut written, log) = (None, Throttle::default());
    loop {
        let standing = secrets.refusals();
        if standing != written {
            match write(&jetstream, namespace, standing.as_ref()).await {
                Ok(()) => written = standing,
                Err(error) if log.allows() => {
                    tracing::warn!("cannot put refused signatures on record: {error:#}")
                }
                Err(_) => {}
            }
        }
        tokio::time::sleep(EVERY).await;
    }
}

async fn write(
    jetstream: &jetstream::Context,
    namespace: &Namespace,
    standing: Option<&Refusals>,
) -> anyhow::Result<()> {
    stream::side(jetstream, namespace, refusals::STREAM, refusals::stream_config()).await?;
    let record = serde_json::to_vec(&standing)?;
    jetstream.publish(namespace.subject(refusals::SUBJECT), record.into()).await?.await?;
    Ok(())
}
