//! Acks webhooks once the journal has the ids of the leads that they made. That runs beside the next batch, so ingest
//! does not wait for it.

use async_nats::jetstream::AckKind;
use tokio::sync::mpsc;

use super::inbox::Inbox;
use crate::journal::{Journal, Unshipped};
use crate::nats::Broker;

/// The inbox bounds how many webhooks wait here.
pub struct Committed(mpsc::UnboundedSender<Vec<i64>>);

impl Committed {
    pub fn ack(&self, sequences: Vec<i64>) {
        if !sequences.is_empty() {
            self.0.send(sequences).ok();
        }
    }
}

/// The future ends once the sender is dropped, and all is acked.
pub fn channel<'a>(
    journal: &'a Journal,
    broker: Broker,
    inbox: &'a Inbox,
) -> (Committed, impl Future<Output = anyhow::Result<()>> + 'a) {
    let (committed, mut to_ack) = mpsc::unbounded_channel();
    let (connection, mut batches) = (broker.connection_number(), Vec::<Vec<i64>>::new());
    let acking = async move {
        while to_ack.recv_many(&mut batches, usize::MAX).await > 0 {
            match journal.ship().await {
                // A journal that takes nothing raises an alarm of its own, and must not stop ingest.
                Ok(_) | Err(Unshipped::NatsDown(_)) => {}
                Err(error) => return Err(error.into()),
            }
            anyhow::ensure!(broker.connection_number() == connection, "the connection to NATS was lost");
            inbox.settle(batches.drain(..).flatten(), AckKind::Ack).await;
        }
        Ok(())
    };
    (Committed(committed), acking)
}
