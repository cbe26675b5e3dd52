//! Which alarms have been announced, shared so that however many watchers run, one announces each change.

use crate::nats::{ALARMS, Broker, none_if_missing};

const RAISED: &[u8] = b"raised";
const CLEAR: &[u8] = b"clear";

impl Broker {
    /// True for the one caller that changes the record.
    pub async fn flip_alarm(&self, alarm: &str, is_raised: bool) -> anyhow::Result<bool> {
        let stream = self.side_stream(ALARMS, bustia_shared::refusals::stream_config()).await?;
        let subject = format!("{ALARMS}.{alarm}");
        let last =
            none_if_missing(stream.get_last_raw_message_by_subject(&self.namespace.subject(&subject)).await)?;
        if last.as_ref().is_some_and(|last| last.payload == RAISED) == is_raised {
            return Ok(false);
        }
        let word = if is_raised { RAISED } else { CLEAR };
        self.publish_if_last(&subject, last.map_or(0, |last| last.sequence), word.into()).await
    }
}
