//! Takes words out of the archive, whose files can be rewritten.

use bustia_rules::erasure::Erasure;
use tokio::task::spawn_blocking;

use crate::archive::index::Listing;
use crate::archive::segment::{Entry, Segment};
use crate::archive::{Archive, Damage};
use crate::ingest::screen::cut;
use crate::ingest::{Mode, policy};
use crate::postgres::locks::Lock;
use crate::postgres::{Conn, End};

const SCREENED_TOGETHER: usize = 1000;

/// Returns how many it changed.
pub async fn entries(
    conn: &Conn,
    entries: &mut [Entry],
    mode: &Mode,
    unrecorded: &[Erasure],
) -> anyhow::Result<usize> {
    let policy = policy::read(conn).await?;
    if policy.keeps_everything() && unrecorded.is_empty() {
        return Ok(0);
    }
    // On another thread, since the archivist shares its own with ingest.
    let copies = entries.to_vec();
    let parsing =
        spawn_blocking(move || copies.iter().map(Entry::to_webhook).collect::<anyhow::Result<Vec<_>>>());
    let webhooks = parsing.await??;
    let rests = cut::rests(conn, &Vec::from_iter(&webhooks), &policy, mode, unrecorded).await?;
    let mut changed = 0;
    for (entry, rest) in entries.iter_mut().zip(rests) {
        if let Some(rest) = rest {
            entry.redact(rest.whole());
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
    unrecorded: &[Erasure],
    mut on_progress: impl FnMut(usize),
) -> anyhow::Result<usize> {
    // A copy that began before the erasure is waited for. Any later one leaves the person out by itself.
    Lock::Archive.hold(conn).await?;
    let index = archive.index().await;
    Lock::Archive.release(conn).await?;

    let (mut changed, mut unreadable) = (0, Vec::new());
    for listing in &index?.segments {
        match redacted(conn, archive, listing, mode, unrecorded).await? {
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
        "the archive may still hold erased words, since {}; restore or delete that, and run this again",
        unreadable.join("; ")
    );
    Ok(changed)
}

/// It reads the segment again, which may have grown or gone since it was searched.
async fn rewrite(conn: &Conn, archive: &Archive, number: i64, mode: &Mode) -> anyhow::Result<usize> {
    let mut index = archive.index().await?;
    let Some(listing) = index.find(number) else { return Ok(0) };
    let (segment, changed) = redacted(conn, archive, listing, mode, &[]).await??;
    archive.write(&mut index, number, segment).await?;
    Ok(changed)
}

async fn redacted(
    conn: &Conn,
    archive: &Archive,
    listing: &Listing,
    mode: &Mode,
    unrecorded: &[Erasure],
) -> anyhow::Result<Result<(Segment, usize), Damage>> {
    let mut segment = match archive.read(listing).await? {
        Ok(segment) => segment,
        Err(damage) => return Ok(Err(damage)),
    };
    let mut changed = 0;
    for chunk in segment.entries.chunks_mut(SCREENED_TOGETHER) {
        changed += entries(conn, chunk, mode, unrecorded).await?;
    }
    Ok(Ok((segment, changed)))
}
