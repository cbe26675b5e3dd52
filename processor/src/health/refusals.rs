//! Reads the gateways' record of refused signatures, and strikes it out once a match has explained it.

use bustia_shared::refusals::{Refusals, STREAM, SUBJECT};
use bustia_shared::roll_call::GatewayReport;

use crate::nats::{Broker, none_if_missing};

pub struct Record {
    pub refusals: Refusals,
    revision: u64,
}

impl Record {
    pub async fn read(broker: &Broker) -> anyhow::Result<Option<Self>> {
        let Some(stream) = broker.find_side_stream(STREAM).await? else { return Ok(None) };
        let last = stream.get_last_raw_message_by_subject(&broker.namespace.subject(SUBJECT)).await;
        let Some(last) = none_if_missing(last)? else { return Ok(None) };
        let refusals: Option<Refusals> = serde_json::from_slice(&last.payload)?;
        Ok(refusals.map(|refusals| Self { refusals, revision: last.sequence }))
    }

    pub fn is_explained_by(&self, gateways: &[GatewayReport]) -> bool {
        gateways
            .iter()
            .flat_map(|gateway| &gateway.secrets)
            .any(|secret| self.refusals.are_explained_by(secret))
    }

    /// The gateway that has the evidence forgets it at its next restart.
    pub async fn strike_out(&self, broker: &Broker) -> anyhow::Result<()> {
        broker.publish_if_last(SUBJECT, self.revision, b"null".into()).await.map(drop)
    }
}
