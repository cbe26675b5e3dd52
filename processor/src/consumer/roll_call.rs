//! Answers roll calls with how the consumer is getting on.

use std::time::Duration;

use bustia_shared::roll_call::{self, Answer};

use super::Consumer;
use crate::jobs::{Job, Next};

pub struct RollCall<'a>(pub &'a Consumer);

impl Job for RollCall<'_> {
    const NAME: &'static str = "roll call";
    const RETRY_AFTER: Duration = Duration::from_millis(500);

    async fn turn(&mut self) -> anyhow::Result<Next> {
        let broker = self.0.nats.broker().await?;
        let report = || Answer::Processor(self.0.condition.report());
        roll_call::attend(broker.client.clone(), broker.namespace.clone(), report).await?;
        Ok(Next::After(Self::RETRY_AFTER))
    }
}
