//! How a transaction keeps others away from the people whom it decides about.

use std::collections::HashSet;

use bustia_rules::holders::{Holders, Holding};
use bustia_rules::party::Key;
use bustia_rules::people::Person;
use bustia_rules::sighting::Sighting;
use diesel::QueryResult;
use itertools::Itertools;

use super::person_locks;
use super::resolve::{self, Decided, Known};
use crate::postgres::locks::Lock;
use crate::postgres::{Conn, in_order};

#[derive(Clone, Copy, PartialEq)]
pub enum Locking {
    /// Only the people whom the items concern. That can fail with [`NeedsEveryone`]; see [`fewest_first`].
    Concerned,
    Everyone,
}

/// The members of a merge or a split, and the holders of a phone that changed hands, are only known after reading.
#[derive(Debug, thiserror::Error)]
#[error("this needs the lock on everyone")]
pub struct NeedsEveryone;

/// Runs a transaction with only its own people locked and, if those prove too few, another with everyone.
///
/// The first must end, and cannot just lock more: whoever waits for one of its people waits for its end, and holds a
/// share of [`Lock::People`] meanwhile. A rollback to a savepoint would not wake them either.
pub async fn fewest_first<T>(
    mut transaction: impl AsyncFnMut(Locking) -> anyhow::Result<T>,
) -> anyhow::Result<T> {
    match transaction(Locking::Concerned).await {
        Err(error) if error.is::<NeedsEveryone>() => transaction(Locking::Everyone).await,
        outcome => outcome,
    }
}

/// `concerned` are the keys, besides those of the sightings, whose holders' conversations or events may be written.
pub async fn decide(
    conn: &Conn,
    locking: Locking,
    concerned: Vec<&Key>,
    sightings: &[&Sighting],
) -> QueryResult<Result<Decided, NeedsEveryone>> {
    let sighted: Vec<_> = sightings.iter().flat_map(|sighting| sighting.keys()).collect();
    if locking == Locking::Everyone {
        let ((), mut known) = in_order!(Lock::People.hold_until_commit(conn), resolve::read(conn, sighted))?;
        resolve::learn(conn, &mut known.holders, sightings).await?;
        return resolve::decide(conn, known, None).await.map(Ok);
    }

    let keys = concerned.into_iter().chain(sighted.iter().copied()).sorted_unstable().dedup().collect();
    let (lane, Known { mut holders, new_ids }) =
        in_order!(person_locks::hold(conn, keys), resolve::read_holders(conn, sighted.clone()))?;
    let Some(lane) = lane else { return Ok(Err(NeedsEveryone)) };
    let unlocked = if holders.has_split() { add_kin(conn, &mut holders, sighted).await? } else { Vec::new() };
    if !holders.add_links(sightings).is_empty() {
        return Ok(Err(NeedsEveryone));
    }
    sightings.iter().for_each(|sighting| holders.learn(sighting));
    let mut decided = resolve::decide(conn, Known { holders, new_ids: new_ids.in_lane(lane) }, None).await?;

    let is_unlocked = |person: &mut Person| person.holdings.iter().any(|held| unlocked.contains(held));
    let changes_kin = decided.people.extract_if(.., is_unlocked).any(|person| person.is_changed);
    Ok(if changes_kin || decided.has_merge() { Err(NeedsEveryone) } else { Ok(decided) })
}

/// After a split, who is who depends on both of its sides. The other side is only read, unless the batch changes it,
/// so it is not locked. Returns the identities that this adds.
async fn add_kin(conn: &Conn, holders: &mut Holders, sighted: Vec<&Key>) -> QueryResult<Vec<Holding>> {
    let locked: HashSet<_> = holders.all.iter().map(|holder| holder.identity.person).collect();
    let kin = resolve::read_kin(conn, holders.split_keys().collect()).await?.holders;
    *holders = resolve::read_holders(conn, kin.keys_in_reach().chain(sighted).collect()).await?.holders;
    let added = holders.all.iter().filter(|holder| !locked.contains(&holder.identity.person));
    Ok(added.map(|holder| holder.identity.holding()).collect())
}
