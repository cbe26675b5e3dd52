//! The body of the ingest transaction, in the order that keeps any number of processors safe.

use futures_util::future::try_join_all;
use futures_util::try_join;

use super::batch::Batch;
use super::outcome::{Outcome, Written};
use super::{Mode, events, people, screen};
use crate::domain::delivery_status::DeliveryStatus;
use crate::domain::item::Item;
use crate::store::locks::Lock;
use crate::store::{
    Conn, dead_letters, group_statuses, identities, installation, media, messages, notices, outbox,
    status_guard,
};

/// The caller opens the transaction, and holds [`Lock::People`] from here until it ends.
pub async fn apply(conn: &Conn, items: &[&Item], mode: &Mode) -> anyhow::Result<Outcome> {
    // 1. Drop what must not come back.
    let ((), rules) = try_join!(Lock::Erasure.share_until_commit(conn), installation::rules(conn))?;
    let screened = screen::screen(conn, items, &rules, mode).await?;
    let batch = Batch::new(&screened.kept, rules.purged_before.map(Into::into));

    // 2. Store the facts. Each statement is sorted and always comes in this place, so batches that
    //    overlap wait for each other and never deadlock.
    let (changed, new_member_statuses, _, new_notices, parked, _) = try_join!(
        messages::upsert(conn, &batch.messages, mode.rewrites),
        group_statuses::upsert(conn, &batch.member_statuses),
        media::enqueue(conn, &batch.media),
        notices::upsert(conn, &batch.notices),
        dead_letters::park(conn, &batch.dead_letters),
        identities::log_phone_sightings(conn, &batch.sightings),
    )?;
    let mut written = Written::new(&batch, changed, new_member_statuses);

    // 3. Run the guarded updates on rows that are now locked; then, last, take the one global lock.
    let guarded =
        DeliveryStatus::ALL.map(|status| status_guard::advance(conn, status, written.awaiting(status)));
    let (advanced, (), known) = try_join!(
        try_join_all(guarded),
        Lock::People.hold_until_commit(conn),
        people::read(conn, &batch.sightings)
    )?;
    written.advanced(advanced.concat());

    // 4. Create, update and merge leads, and tell whoever asked.
    let people = people::decide(conn, known, &batch.sightings).await?;
    let events = if mode.emits_events {
        events::describe(&written, &people, &rules.wanted_events)
    } else {
        Vec::new()
    };
    let changed_leads = people::write(conn, &people, mode.rewrites).await?;
    outbox::add(conn, &events).await?;

    Ok(Outcome { new_notices, parked, ..Outcome::new(&batch, &screened, &written, &people, &changed_leads) })
}
