//! The transaction in which webhooks are stored.

use std::collections::HashSet;

use bustia_rules::item::Item;
use bustia_rules::party::Key;

use super::announce::forward;
use super::tables::{progress, traffic};
use super::worklist::batch::Batch;
use super::{Mode, Outcome, apply, preview};
use crate::people::leads;
use crate::postgres::locks::{self, Lock};
use crate::postgres::{Conn, End, in_order, pipeline, transaction};

/// The record of which webhooks are done commits with their rows, so a restore rolls both back together.
pub async fn commit(conn: &mut Conn, batch: &Batch, mode: &Mode) -> anyhow::Result<Outcome> {
    let items: Vec<_> = batch.items().collect();
    if mode.end == End::RollBack {
        return transaction(conn, End::RollBack, async |conn| try_out(conn, &items, mode).await).await;
    }
    let stored = store(conn, batch, &items, mode).await;
    if stored.is_err() {
        pipeline::roll_back(conn).await;
    }
    stored
}

async fn store(conn: &Conn, batch: &Batch, items: &[&Item], mode: &Mode) -> anyhow::Result<Outcome> {
    let ((), policy) = in_order!(pipeline::begin(conn), apply::read_policy(conn))?;
    let outcome = apply::under(conn, policy, items, mode).await?;
    let Some(stream) = &mode.stream else {
        in_order!(locks::wait_for_rows(conn), pipeline::commit(conn))?;
        return Ok(outcome);
    };
    // A replay of old webhooks finds them all on record as done, and so forwards none.
    if outcome.is_forwarded {
        forward::queue(conn, stream, batch.completes().collect(), mode).await?;
    }

    // All processors write these two rows. The commit is sent with them, so nobody waits for another's round trip.
    let done: Vec<_> =
        batch.completes().filter_map(|webhook| Some((webhook.stream_seq?, webhook.received_at))).collect();
    let counts = if mode.is_live { outcome.counts() } else { traffic::Counts::default() };
    in_order!(
        locks::wait_for_rows(conn),
        progress::record(conn, stream, &done),
        traffic::add(conn, counts),
        pipeline::commit(conn),
    )?;
    Ok(outcome)
}

async fn try_out(conn: &Conn, items: &[&Item], mode: &Mode) -> anyhow::Result<Outcome> {
    let before = preview::Rows::read(conn, items).await?;
    let outcome = apply(conn, items, mode).await?;
    Ok(Outcome { rows: before.changes(conn, items).await?, ..outcome })
}

/// The keys, among those that the batch names, of people whose lead somebody else has locked. It fails if
/// more than single rows are locked, which holds up everyone alike.
pub async fn locked_people(conn: &mut Conn, batch: &Batch) -> anyhow::Result<HashSet<Key>> {
    let keys = batch.items().flat_map(|item| &item.keys).collect();
    transaction(conn, End::RollBack, async |conn| {
        // With these held, no other processor has a lead locked.
        Lock::Erasure.share_until_commit(conn).await?;
        Lock::People.hold_until_commit(conn).await?;
        Ok(leads::locked_among(conn, keys).await?.into_iter().collect())
    })
    .await
}
