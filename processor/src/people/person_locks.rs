//! Locks on single people, so that processors store different people's webhooks side by side. The function
//! `lock_people`, in its migration, says how they are held.

use bustia_rules::new_ids::LANES;
use bustia_rules::party::{Key, PersonId};
use diesel::prelude::*;
use diesel::sql_types::BigInt;
use diesel_async::RunQueryDsl;

use crate::postgres::locks::{Lock, OWNER_OF_ID_LANES};
use crate::postgres::statement::{Statement, statement};
use crate::postgres::{Conn, in_order};

#[derive(QueryableByName)]
struct Lane {
    #[diesel(sql_type = BigInt)]
    lane: i64,
}

/// Locks everyone who ever held one of the keys, until the transaction ends. Returns what [`take_lane`] does.
pub async fn hold(conn: &Conn, keys: Vec<&Key>) -> QueryResult<Option<i64>> {
    let locking = Statement::new("select bustia.lock_people($keys)").bind("keys", keys);
    Ok(in_order!(Lock::People.share_until_commit(conn), locking.run(conn), take_lane(conn))?.2)
}

/// A lane for new ids that no other transaction has, unless all are taken.
pub async fn take_lane(mut conn: &Conn) -> QueryResult<Option<i64>> {
    let taking = statement!("take_id_lane").bind("owner", OWNER_OF_ID_LANES).bind("lanes", LANES);
    Ok(taking.load::<Lane>(&mut conn).await?.first().map(|free| free.lane))
}

/// Whom a change concerns, where it merges nobody.
#[derive(Default)]
pub struct Whom<'a> {
    pub leads: Vec<PersonId>,
    pub keys: Vec<&'a Key>,
    pub wamids: Vec<&'a str>,
    /// Locked as if they were keys, so that two leads cannot take one at once.
    pub external_ids: Vec<&'a str>,
}

impl Whom<'_> {
    /// Locks them until the transaction ends. Nobody is merged meanwhile.
    pub async fn hold(self, conn: &Conn) -> QueryResult<()> {
        let locking = statement!("lock_concerned")
            .bind("leads", self.leads)
            .bind("keys", self.keys)
            .bind("wamids", self.wamids)
            .bind("external_ids", self.external_ids);
        in_order!(Lock::People.share_until_commit(conn), locking.run(conn)).map(drop)
    }
}
