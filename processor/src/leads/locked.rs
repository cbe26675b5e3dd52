//! Whom a decision about a lead has locked, and what it may therefore read and write.

use std::collections::HashSet;

use bustia_rules::party::{Key, PersonId};
use diesel::QueryResult;

use crate::people::identities;
use crate::people::locking::NeedsEveryone;
use crate::people::person_locks::{self, Whom};
use crate::people::resolve::{self, Known};
use crate::postgres::locks::{self, Lock};
use crate::postgres::{Conn, in_order};

pub enum Locked {
    Everyone,
    /// The holders of these keys. That is enough for anything but a merge, and leaves ingest free to go on.
    Kin {
        keys: HashSet<Key>,
        lane: i64,
    },
}

impl Locked {
    pub async fn everyone(conn: &Conn) -> QueryResult<Self> {
        in_order!(
            Lock::Erasure.share_until_commit(conn),
            Lock::People.hold_until_commit(conn),
            locks::stop_waiting_for_rows(conn)
        )
        .map(|_| Self::Everyone)
    }

    /// Locks `whom`, and everyone to whom their links lead.
    pub async fn kin_of(conn: &Conn, whom: Whom<'_>) -> anyhow::Result<Self> {
        let ((), known) =
            in_order!(Lock::Erasure.share_until_commit(conn), kin(conn, &whom.leads, &whom.keys))?;
        let keys: HashSet<_> = known.holders.keys_in_reach().chain(whom.keys).cloned().collect();
        Whom { keys: keys.iter().collect(), ..whom }.hold(conn).await?;
        let (lane, ()) = in_order!(person_locks::take_lane(conn), locks::stop_waiting_for_rows(conn))?;
        Ok(Self::Kin { keys, lane: lane.ok_or(NeedsEveryone)? })
    }

    /// The leads, whoever has held `also`, and their kin.
    pub async fn read(&self, conn: &Conn, leads: &[PersonId], also: Option<&Key>) -> anyhow::Result<Known> {
        let known = kin(conn, leads, also.as_slice()).await?;
        let Self::Kin { keys, lane } = self else { return Ok(known) };
        // They may have gained a link, or been merged, while the locks were being taken.
        anyhow::ensure!(known.holders.keys_in_reach().all(|key| keys.contains(key)), NeedsEveryone);
        Ok(Known { new_ids: known.new_ids.in_lane(*lane), ..known })
    }
}

async fn kin(conn: &Conn, leads: &[PersonId], also: &[&Key]) -> QueryResult<Known> {
    let theirs = identities::of_people(conn, leads.to_vec()).await?;
    resolve::read_kin(conn, theirs.iter().map(|identity| &identity.key).chain(also.iter().copied()).collect())
        .await
}
