//! Takes erased people out of the archive. Unlike the stream it has no age limit and can be rewritten, so a
//! body that they share with others is cut down to the others' items.

use std::collections::HashSet;

use bustia_rules::item::Item;
use bustia_whatsapp::Webhook;

use crate::archive::index::Listing;
use crate::archive::segment::{Entry, Segment};
use crate::archive::{Archive, Damage};
use crate::ingest::{Mode, policy, screen};
use crate::postgres::locks::Lock;
use crate::postgres::{Conn, End};

const SCREENED_TOGETHER: usize = 1000;

/// Says whether an item belongs to someone whose erasure a dry run has not recorded.
pub type AlsoErased<'a> = &'a (dyn Fn(&Item) -> bool + Sync);

/// `entries` are those of `webhooks`, in the same order. Returns how many it changed.
pub async fn entries(
    conn: &Conn,
    webhooks: &[Webhook],
    entries: &mut [Entry],
    mode: &Mode,
    also_erased: AlsoErased<'_>,
) -> anyhow::Result<usize> {
    let items: Vec<_> = webhooks.iter().flat_map(|webhook| &webhook.items).collect();
    let on_record = screen::screen(conn, &items, &policy::read(conn).await?, mode).await?.is_erased;
    let (mut on_record, mut changed) = (on_record.into_iter(), 0);
    for (webhook, entry) in webhooks.iter().zip(entries) {
        let erased = webhook.items.iter().filter(|item| on_record.next() == Some(true) || also_erased(item));
        let places: HashSet<_> = erased.map(|item| item.place).collect();
        if !places.is_empty() {
            let at = webhook.received_at.into();
            entry.redact(bustia_whatsapp::keeping(&webhook.body, at, |place| !places.contains(&place)));
            changed += 1;
        }
    }
    Ok(changed)
}

/// It goes by every erasure on record, so it also finishes one that was interrupted. Returns how many webhooks
/// it changed.
pub async fn whole_archive(
    conn: &Conn,
    archive: &Archive,
    mode: &Mode,
    also_erased: AlsoErased<'_>,
    mut on_progress: impl FnMut(usize),
) -> anyhow::Result<usize> {
    // A copy that began before the erasure is waited for. Any later one leaves the person out by itself.
    Lock::Archive.hold(conn).await?;
    let index = archive.index().await;
    Lock::Archive.release(conn).await?;

    let (mut changed, mut unreadable) = (0, Vec::new());
    for listing in &index?.segments {
        match redacted(conn, archive, listing, mode, also_erased).await? {
            Ok((_, 0)) | Err(Damage::Missing(_)) => {}
            Ok((_, count)) if mode.end == End::RollBack => changed += count,
            Ok(_) => {
                Lock::Archive.hold(conn).await?;
                let rewritten = rewrite(conn, archive, listing.number, mode).await;
                Lock::Archive.release(conn).await?;
                changed += rewritten?;
            }
            Err(damage) => unreadable.push(damage.to_string()),
        }
        on_progress(listing.webhooks);
    }
    anyhow::ensure!(
        unreadable.is_empty(),
        "the archive may still hold this person, since {}; restore or delete that, and run this again",
        unreadable.join("; ")
    );
    Ok(changed)
}

/// It reads the segment again, which may have grown or gone since it was searched.
async fn rewrite(conn: &Conn, archive: &Archive, number: i64, mode: &Mode) -> anyhow::Result<usize> {
    let mut index = archive.index().await?;
    let Some(listing) = index.find(number) else { return Ok(0) };
    let (segment, changed) = redacted(conn, archive, listing, mode, &|_| false).await??;
    archive.write(&mut index, number, segment).await?;
    Ok(changed)
}

async fn redacted(
    conn: &Conn,
    archive: &Archive,
    listing: &Listing,
    mode: &Mode,
    also_erased: AlsoErased<'_>,
) -> anyhow::Result<Result<(Segment, usize), Damage>> {
    let mut segment = match archive.read(listing).await? {
        Ok(segment) => segment,
        Err(damage) => return Ok(Err(damage)),
    };
    let mut changed = 0;
    for chunk in segment.entries.chunks_mut(SCREENED_TOGETHER) {
        let webhooks: Vec<_> = chunk.iter().map(Entry::to_webhook).collect::<Result<_, _>>()?;
        changed += entries(conn, &webhooks, chunk, mode, also_erased).await?;
    }
    Ok(Ok((segment, changed)))
}
