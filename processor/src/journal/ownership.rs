//! A log serves one database. Two would each get some of its webhooks, and each would send and tell what the other does.

use std::sync::atomic::Ordering;

use bustia_shared::roll_call::{self, Answer, DatabaseId, ProcessorReport};

use super::shipping::reaching;
use super::{Journal, Unshipped, state};
use crate::nats::{Broker, Owner};
use crate::postgres::connect::Database;
use crate::postgres::{Conn, connection_info};

#[derive(Clone, Debug, thiserror::Error)]
#[error(
    "the stream serves the database at {address}, and DATABASE_URL is another. To replace that one, stop its processors \
     and run `bustia-processor take-over`; for staging, use another NATS or BUSTIA_NAMESPACE"
)]
pub struct TurnedAway {
    address: String,
}

impl Journal {
    /// Fails unless the log serves `ours`, or may come to without `take-over`. Returns its record of whom it serves.
    pub async fn check_owner(&self, broker: &Broker, ours: &DatabaseId) -> Result<Option<Owner>, Unshipped> {
        let Some(owner) = reaching(broker.owner()).await? else { return Ok(None) };
        let theirs = &owner.database;
        if theirs.is_same_as(ours) {
            return Ok(Some(owner));
        }

        let is_at_its_address = theirs.address == ours.address;
        // A promoted copy that has seen the original at work is no standby. It would otherwise get the log whenever
        // production restarts.
        if is_at_its_address
            || (ours.was_promoted_from(theirs) && !self.has_met_rival.load(Ordering::Relaxed))
        {
            let rivals = reaching(processors_of_others(broker, ours)).await?;
            if rivals.iter().all(|rival| rival.waiting_for.is_some()) {
                return Ok(Some(owner));
            }
            self.has_met_rival.store(!is_at_its_address, Ordering::Relaxed);
        }
        Err(TurnedAway { address: theirs.address.clone() }.into())
    }
}

/// Once PostgreSQL has restarted, only the address tells the database from a copy of its disk. So the address on record
/// must be one that a running processor uses, and a processor replaces any other with its own.
pub async fn record_address(journal: &Journal) -> anyhow::Result<()> {
    let broker = journal.nats.broker().await?;
    let address = journal.database.address();
    let owner = reaching(broker.owner()).await?;
    let Some(owner) = owner.filter(|owner| owner.database.address != address) else { return Ok(()) };
    let uses_it = |processor: &ProcessorReport| processor.database.as_ref() == Some(&owner.database);
    if reaching(processors(broker)).await?.iter().any(uses_it) {
        return Ok(());
    }

    let conn = journal.database.pooled().await?;
    let ours = connection_info::of(&journal.database, &conn).await?.id;
    if owner.database.is_same_server_as(&ours) {
        state::set_home(&conn, &ours).await?;
        if reaching(broker.set_owner(&ours, Some(&owner))).await? {
            tracing::info!("the database is now known by the address {address}");
        }
    }
    Ok(())
}

/// A command may reach the same server another way, as through a tunnel. That must not replace the processors' address.
pub fn at_recorded_address(ours: &DatabaseId, owner: Option<&Owner>) -> DatabaseId {
    match owner.filter(|owner| owner.database.is_same_server_as(ours)) {
        Some(owner) => DatabaseId { address: owner.database.address.clone(), ..ours.clone() },
        None => ours.clone(),
    }
}

/// Whether a database that a log once served at `home` is a copy, now that it meets a log which serves nobody.
///
/// A dump that was restored at the same address may be staging in a network of its own. Even if it is not, only the
/// archive can say which of its sends have gone since.
pub fn is_copy(ours: &DatabaseId, home: &DatabaseId, has_archive: bool) -> bool {
    // The release before the journal kept no address.
    let is_at_home = home.address == ours.address || home.address.is_empty();
    !home.is_same_as(ours) && !(is_at_home && (home.origin == ours.origin || has_archive))
}

/// Those that work for another database, or would if it answered.
pub async fn processors_of_others(
    broker: &Broker,
    ours: &DatabaseId,
) -> anyhow::Result<Vec<ProcessorReport>> {
    let is_of_another = |processor: &ProcessorReport| {
        !processor.is_turned_away
            && processor.database.as_ref().is_some_and(|theirs| !theirs.is_same_as(ours))
    };
    Ok(processors(broker).await?.into_iter().filter(is_of_another).collect())
}

async fn processors(broker: &Broker) -> anyhow::Result<Vec<ProcessorReport>> {
    let answers = roll_call::call(&broker.client, &broker.namespace).await?.into_iter();
    let processors = answers
        .filter_map(|answer| if let Answer::Processor(processor) = answer { Some(processor) } else { None });
    Ok(processors.collect())
}

/// Whether the log serves the database that `conn` has reached, without changing anything.
pub async fn check_connection(
    broker: &Broker,
    database: &Database,
    conn: &Conn,
) -> anyhow::Result<Result<(), TurnedAway>> {
    let ours = connection_info::of(database, conn).await?.id;
    check(broker, |theirs| theirs.is_same_as(&ours) || theirs.address == ours.address).await
}

/// A log that no database has claimed serves any.
pub async fn check(
    broker: &Broker,
    is_ours: impl FnOnce(&DatabaseId) -> bool,
) -> anyhow::Result<Result<(), TurnedAway>> {
    Ok(match broker.owner().await? {
        Some(owner) if !is_ours(&owner.database) => Err(TurnedAway { address: owner.database.address }),
        _ => Ok(()),
    })
}
