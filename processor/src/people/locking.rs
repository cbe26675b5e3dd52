//! How a transaction keeps others away from the people whom it decides about.

use bustia_rules::party::Key;
use bustia_rules::sighting::Sighting;
use diesel::QueryResult;

use super::person_locks;
use super::resolve::{self, Decided, Known};
use crate::postgres::locks::Lock;
use crate::postgres::{Conn, in_order};

#[derive(Clone, Copy, PartialEq)]
pub enum Locking {
    /// Only the people whom the items concern, unless a merge, a split or a phone that changed hands is among
    /// them. The transaction must not ask for [`Lock::People`] afterwards.
    Concerned,
    Everyone,
}

/// `concerned` are the keys, besides those of the sightings, whose holders' conversations or events may be written.
pub async fn decide(
    conn: &Conn,
    locking: Locking,
    concerned: Vec<&Key>,
    sightings: &[&Sighting],
) -> QueryResult<Decided> {
    let sighted = || sightings.iter().flat_map(|sighting| sighting.keys());
    if locking == Locking::Concerned {
        let mut keys: Vec<_> = concerned.into_iter().chain(sighted()).collect();
        keys.sort_unstable();
        keys.dedup();
        let (lane, known) =
            in_order!(person_locks::hold(conn, keys), resolve::read_holders(conn, sighted().collect()))?;
        if let Some(decided) = decide_if_ordinary(conn, known, lane, sightings).await? {
            return Ok(decided);
        }
        person_locks::let_go(conn).await?;
    }
    let ((), mut known) =
        in_order!(Lock::People.hold_until_commit(conn), resolve::read(conn, sighted().collect()))?;
    resolve::learn(conn, &mut known.holders, sightings).await?;
    resolve::decide(conn, known, None).await
}

async fn decide_if_ordinary(
    conn: &Conn,
    known: Known,
    lane: Option<i64>,
    sightings: &[&Sighting],
) -> QueryResult<Option<Decided>> {
    let Known { mut holders, new_ids } = known;
    let Some(lane) = lane else { return Ok(None) };
    if holders.has_split() || !holders.add_links(sightings).is_empty() {
        return Ok(None);
    }
    sightings.iter().for_each(|sighting| holders.learn(sighting));
    let decided = resolve::decide(conn, Known { holders, new_ids: new_ids.in_lane(lane) }, None).await?;
    Ok(decided.people.iter().all(|person| person.absorbed.is_empty()).then_some(decided))
}
