//! The erasure log lives twice: in the database, and in a stream that never expires. Whichever is
//! restored or lost, the other refills it.

use std::collections::{HashMap, HashSet};

use bustia_rules::erasure::Erasure;

use super::personal_data::{self, Subject};
use super::{erase, redaction};
use crate::ingest::screen::erasures;
use crate::ingest::screen::marker::Marker;
use crate::ingest::{Mode, policy};
use crate::nats::Broker;
use crate::nats::erasure_log::{ErasureLog, LogEnd};
use crate::postgres::connect::{Database, Purpose};
use crate::postgres::locks::Lock;
use crate::postgres::{Conn, End, migrations, transaction};

/// Keeps the two copies the same. It remembers what it has read, so that a check with no news costs two
/// small queries.
pub struct ErasureSync {
    database: Database,
    mode: Mode,
    /// False for a database that the stream does not serve, whose erasures are its own business.
    may_write_log: bool,
    read_through: Option<LogEnd>,
    /// The sequence of each entry, by its id.
    in_log: HashMap<String, u64>,
    agreed_count: Option<usize>,
}

impl ErasureSync {
    pub fn new(database: &Database, mode: &Mode, may_write_log: bool) -> Self {
        let database = database.clone();
        Self {
            database,
            mode: mode.clone(),
            may_write_log,
            read_through: None,
            in_log: HashMap::new(),
            agreed_count: None,
        }
    }

    pub async fn reconcile(&mut self, broker: &Broker, conn: &Conn) -> anyhow::Result<()> {
        let log = broker.erasure_log().await?;
        if log.as_ref().map(ErasureLog::end) != self.read_through {
            self.read(log.as_ref()).await?;
        }
        let count = usize::try_from(erasures::count(conn).await?)?;
        if self.agreed_count == Some(count) && self.in_log.len() == count {
            return Ok(());
        }

        let in_database: HashSet<_> = erasures::ids(conn).await?.into_iter().collect();
        for id in in_database.iter().filter(|id| self.may_write_log && !self.in_log.contains_key(*id)) {
            broker.log_erasure(&erasures::get(conn, id).await?).await?;
        }
        let mut forgotten = Vec::new();
        for (_, sequence) in self.in_log.iter().filter(|(id, _)| !in_database.contains(*id)) {
            if let Some(log) = &log {
                forgotten.extend(log.first_from(*sequence).await?.map(|(erasure, _)| erasure));
            }
        }
        if !forgotten.is_empty() {
            apply(&mut self.database.connect(Purpose::Command).await?, &self.mode, forgotten).await?;
        }
        Marker::open_all(&policy::read(conn).await?.erasure_keys, self.mode.erasure_secret.as_ref())?;
        self.agreed_count = Some(in_database.len());
        Ok(())
    }

    /// Reads on from where it stopped, unless the log has been restored or recreated since.
    async fn read(&mut self, log: Option<&ErasureLog>) -> anyhow::Result<()> {
        let same_place = match log.zip(self.read_through) {
            Some((log, end)) => log.first_from(end.sequence).await?.map(|(_, end)| end),
            None => None,
        };
        if same_place != self.read_through {
            (self.read_through, self.in_log) = Default::default();
        }
        self.agreed_count = None;
        let Some(log) = log else { return Ok(()) };
        while let Some((erasure, end)) =
            log.first_from(self.read_through.map_or(1, |end| end.sequence + 1)).await?
        {
            self.in_log.insert(erasure.id, end.sequence);
            self.read_through = Some(end);
        }
        Ok(())
    }
}

/// A restored database holds again the people who were erased since its backup.
async fn apply(conn: &mut Conn, mode: &Mode, mut forgotten: Vec<Erasure>) -> anyhow::Result<()> {
    // This fails in the middle of a restore, when rows that have yet to be loaded would be missed.
    migrations::pending(conn).await?;
    // Read before the lock, so that ingest does not wait for the scan.
    let keys = personal_data::all_keys(conn).await?;
    let mut holdings = HashMap::<&str, Vec<_>>::new();
    let mut stored_keys = Vec::new();
    for erasure in &forgotten {
        erasure
            .identities
            .iter()
            .for_each(|(hash, held)| holdings.entry(hash).or_default().push((erasure.id.clone(), *held)));
        if !stored_keys.contains(&erasure.key) {
            stored_keys.push(erasure.key.clone());
        }
    }
    let mut found = Vec::new();
    for marker in Marker::open_all(&stored_keys, mode.erasure_secret.as_ref())? {
        for key in &keys {
            let matches = marker
                .hashes_of_key(key)
                .filter_map(|hash| holdings.get(hex::encode(hash).as_str()))
                .flatten();
            found.extend(matches.map(|(id, held)| (id.clone(), key.clone(), *held)));
        }
    }

    transaction(conn, End::Commit, async |conn| {
        Lock::Erasure.hold_until_commit(conn).await?;
        // The `erase` that published an entry, or another processor, may have committed it meanwhile.
        let applied: HashSet<_> = erasures::ids(conn).await?.into_iter().collect();
        forgotten.retain(|erasure| !applied.contains(&erasure.id));
        let identities =
            found.into_iter().filter(|(id, ..)| !applied.contains(id)).map(|(_, key, held)| (key, held));
        for erasure in &forgotten {
            erasures::save(conn, erasure).await?;
            redaction::apply_forgotten(conn, erasure, mode).await?;
        }
        erase::remove(conn, &Subject::holding(conn, identities.collect()).await?, mode).await?;
        if !forgotten.is_empty() {
            tracing::warn!(entries = forgotten.len(), "applied erasures that the database did not have");
        }
        Ok(())
    })
    .await
}
