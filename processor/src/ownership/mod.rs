//! A stream serves one database. Two would each get some of its webhooks, and so some of its events, and
//! an erasure in either would reach the other.

pub mod gate;

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use bustia_shared::roll_call::{self, Answer, DatabaseId, ProcessorReport};

use crate::nats::Broker;
use crate::postgres::connect::Database;
use crate::postgres::{Conn, connection_info};

/// A processor that is busy, or is reconnecting to NATS, can miss a roll call. It is gone only if it misses all
/// in this time.
const GONE_AFTER: Duration = Duration::from_secs(5);
const CALL_AGAIN_IN: Duration = Duration::from_millis(100);

#[derive(Debug, thiserror::Error)]
#[error("the stream serves the database at {address}, and DATABASE_URL is another. {advice}")]
pub struct TurnedAway {
    address: String,
    advice: &'static str,
}

/// One processor's part in making its database the stream's owner.
#[derive(Default)]
pub struct Ownership {
    has_owned: AtomicBool,
    /// Once it has seen another database at work it never takes over, or a forgotten staging processor
    /// would get the stream whenever production restarts.
    has_met_rival: AtomicBool,
}

impl Ownership {
    pub async fn acquire(&self, broker: &Broker, ours: &DatabaseId) -> anyhow::Result<()> {
        let owner = broker.owner().await?;
        match owner.as_ref().map(|owner| &owner.database) {
            Some(theirs) if theirs.is_same_as(ours) && theirs.server_started_at == ours.server_started_at => {
                self.has_owned.store(true, Ordering::Relaxed);
                return Ok(());
            }
            Some(theirs) if theirs.is_same_as(ours) => {}
            theirs => self.ensure_no_rival(broker, ours, theirs).await?,
        }
        anyhow::ensure!(
            broker.set_owner(ours, owner.as_ref()).await?,
            "another processor is claiming the stream"
        );
        self.has_owned.store(true, Ordering::Relaxed);
        Ok(())
    }

    async fn ensure_no_rival(
        &self,
        broker: &Broker,
        ours: &DatabaseId,
        owner: Option<&DatabaseId>,
    ) -> anyhow::Result<()> {
        let address = owner.map_or("an unknown address", |owner| &owner.address).to_owned();
        let is_newcomer = !self.has_owned.load(Ordering::Relaxed);
        let may_take_over = is_newcomer && !self.has_met_rival.load(Ordering::Relaxed);
        let patience = if may_take_over { GONE_AFTER } else { Duration::ZERO };
        let is_rival = |processor: &ProcessorReport| {
            let theirs = processor.database.as_ref().zip(owner);
            theirs.is_some_and(|(theirs, owner)| theirs.is_same_as(owner) && !theirs.is_same_as(ours))
        };
        let rivals = if owner.is_some() { look_for(is_rival, broker, patience).await? } else { Vec::new() };
        // A processor that used that database itself is following it to its replacement.
        if is_newcomer && rivals.iter().any(|rival| rival.waiting_for.is_none()) {
            self.has_met_rival.store(true, Ordering::Relaxed);
        }
        let advice = match (rivals.is_empty(), self.has_met_rival.load(Ordering::Relaxed)) {
            (true, false) => return Ok(()),
            (_, true) => {
                "Give this one its own BUSTIA_NAMESPACE; or, to replace that database, stop its processors and then restart this one"
            }
            (false, false) => "This one takes over once the processors of that database have stopped",
        };
        Err(TurnedAway { address, advice }.into())
    }
}

/// Calls the roll until a wanted processor answers, or `patience` runs out.
async fn look_for(
    is_wanted: impl Fn(&ProcessorReport) -> bool,
    broker: &Broker,
    patience: Duration,
) -> anyhow::Result<Vec<ProcessorReport>> {
    let started = Instant::now();
    loop {
        let mut processors = Vec::new();
        for answer in roll_call::call(&broker.client, &broker.namespace).await? {
            processors.extend(if let Answer::Processor(processor) = answer { Some(processor) } else { None });
        }
        processors.retain(&is_wanted);
        if !processors.is_empty() || started.elapsed() >= patience {
            return Ok(processors);
        }
        tokio::time::sleep(CALL_AGAIN_IN).await;
    }
}

/// Whether the stream serves the database that `conn` has reached.
pub async fn check_connection(
    broker: &Broker,
    database: &Database,
    conn: &Conn,
) -> anyhow::Result<Result<(), TurnedAway>> {
    let ours = connection_info::of(database, conn).await?.id;
    check(broker, |theirs| theirs.is_same_as(&ours)).await
}

/// For commands. A stream that no processor has claimed serves any database.
pub async fn check(
    broker: &Broker,
    is_ours: impl FnOnce(&DatabaseId) -> bool,
) -> anyhow::Result<Result<(), TurnedAway>> {
    let advice = "Nothing was changed. If this one replaces it, start a processor on this one first";
    Ok(match broker.owner().await? {
        Some(owner) if !is_ours(&owner.database) => {
            Err(TurnedAway { address: owner.database.address, advice })
        }
        _ => Ok(()),
    })
}
