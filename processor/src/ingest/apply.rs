//! The body of the ingest transaction, in the order that keeps any number of processors safe.

use bustia_rules::delivery_status::DeliveryStatus;
use bustia_rules::event::{EventType, FORWARDED};
use bustia_rules::item::Item;

use super::announce::causes::Causes;
use super::announce::payloads::{self, Messages};
use super::announce::{events, outbox};
use super::outcome::{Outcome, Written};
use super::policy::{self, Policy};
use super::routine::Recipients;
use super::sorted::SortedItems;
use super::tables::{
    group_statuses, handovers, media_offers, messages, notices, parking, send_statuses, turn_messages,
};
use super::{Mode, screen, status_guard, stops};
use crate::people::{lead_changes, locking};
use crate::postgres::locks::Lock;
use crate::postgres::{Conn, connect, in_order, migrations, pipeline};

/// The caller opens the transaction. The locks that this takes are held until it ends.
pub async fn apply(conn: &Conn, items: &[&Item], mode: &Mode) -> anyhow::Result<Outcome> {
    under(conn, read_policy(conn).await?, items, mode).await
}

/// Nobody is erased between this and the commit.
pub(super) async fn read_policy(conn: &Conn) -> diesel::QueryResult<Policy> {
    Ok(in_order!(Lock::Erasure.share_until_commit(conn), policy::read(conn))?.1)
}

pub(super) async fn under(
    conn: &Conn,
    policy: Policy,
    items: &[&Item],
    mode: &Mode,
) -> anyhow::Result<Outcome> {
    anyhow::ensure!(!policy.is_of_a_later_release, migrations::TOO_OLD);
    anyhow::ensure!(policy.has_journal || !mode.needs_journal, "the database may have been restored");

    // 1. Drop what must not come back.
    let screened = screen::screen(conn, items, &policy, mode).await?;
    let batch = SortedItems::new(&screened.kept, policy.purged_before);

    // 2. Store the facts. Each statement is sorted and always comes in this place, so batches that
    //    overlap wait for each other and never deadlock.
    let (_, changed, new_member_statuses, _, new_notices, parked, recipients) = in_order!(
        send_statuses::note_statuses(conn, &batch.of_sends),
        messages::upsert(conn, &batch.messages, mode.rewrites),
        group_statuses::upsert(conn, &batch.member_statuses),
        media_offers::enqueue(conn, &batch.media),
        notices::upsert(conn, &batch.notices),
        parking::park(conn, &batch.dead_letters),
        Recipients::read(conn, &screened.kept),
    )?;
    let mut written = Written::new(&batch, changed, new_member_statuses, new_notices);

    if mode.is_catch_up {
        written.repeat_all_but_statuses(&batch, notices::ids(conn, batch.notice_digests()).await?);
    }
    if batch.has_many_amendments() {
        connect::plan_afresh(conn).await?;
    }

    // 3. Run the guarded updates, on rows that are now locked. Then, last, lock the people concerned, and decide
    //    who is who.
    let is_routine =
        |item: &&Item| !mode.rewrites && recipients.learn_nothing_from(item) && !written.has_moved(item);
    let telling: Vec<_> = screened.kept.iter().copied().filter(|item| !is_routine(item)).collect();
    let stops = [stops::among(&telling, &mode.stop_words), screened.stops.clone()].concat();
    let sightings: Vec<_> = telling.iter().flat_map(|item| &item.sightings).chain(&stops).collect();
    // An event shows its lead, who must then stay as they are until the commit.
    let wanted_events = if mode.emits_events { policy.wanted_events.as_slice() } else { &[] };
    let to_lock =
        if EventType::MessageStatusChanged.is_among(wanted_events) { &screened.kept } else { &telling };
    let guarded =
        DeliveryStatus::ALL.map(|status| status_guard::advance(conn, status, written.awaiting(status)));
    let (advanced, decided) = in_order!(
        pipeline::each(guarded),
        locking::decide(conn, mode.locking, written.concerned(to_lock), &sightings)
    )?;
    let mut decided = decided?;
    written.advanced(advanced.concat());
    if mode.is_catch_up {
        let with_status = batch.messages.iter().filter(|row| row.status.is_some());
        written.repeat_statuses(&Messages::read(conn, with_status.map(|row| row.wamid()).collect()).await?);
    }

    // 4. Create, update and merge leads, bring their conversations up to date, and tell whoever asked.
    if !mode.emits_events && EventType::LeadUpdated.is_among(&policy.wanted_events) {
        lead_changes::set_muted(conn, true).await?;
    }
    let changes = written.conversation_changes(&telling);
    let changed_leads = decided.write(conn, &sightings, &changes, mode.rewrites).await?;
    let people = decided.people;
    let handed_over = handovers::to_staff(conn, &written).await?;
    if !policy.wanted_events.is_empty() {
        outbox::hide_revoked(conn, written.new_revokes()).await?;
    }
    if !wanted_events.is_empty() {
        let causes = Causes::among(&screened.kept);
        let causes = if mode.is_catch_up { causes.with_later_copies(&screened.kept) } else { causes };
        let events = events::describe(&causes, &written, &people, wanted_events);
        let (regrouped, queued) = futures_util::join!(
            outbox::regroup(conn, events::regrouped(&people)),
            payloads::queue(conn, &events, &mode.audience)
        );
        regrouped?;
        queued?;
        handovers::announce(conn, &handed_over).await?;
    }

    // A catch-up finds these in the journal.
    if EventType::TurnReady.is_among(wanted_events) && !mode.is_catch_up {
        turn_messages::note(conn, &written).await?;
    }

    let is_forwarded = wanted_events.iter().any(|kind| kind == FORWARDED);
    Ok(Outcome { parked, is_forwarded, ..Outcome::new(&batch, &screened, &written, &people, &changed_leads) })
}
