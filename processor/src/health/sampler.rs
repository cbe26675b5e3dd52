//! Takes the watcher's snapshots. In an idle processor it asks NATS each time, and the database only now and then.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::snapshot::{Snapshot, Sources};
use crate::jobs::activity::Activity;

const WHILE_IDLE: Duration = Duration::from_secs(45);
/// The archive's alarms depend on how lately it was confirmed.
const WITH_AN_ARCHIVE: Duration = Duration::from_secs(15);

#[derive(Default)]
pub struct Sampler {
    /// None in a role that never rests.
    pub activity: Option<Activity>,
    /// Set when the database is known to say something new.
    pub has_news: Arc<AtomicBool>,
}

pub struct Look {
    pub snapshot: Snapshot,
    /// When its database was read.
    read_at: Instant,
}

impl Sampler {
    pub async fn look(&self, sources: &Sources, last: Option<Look>, was_well: bool) -> Look {
        let has_news = self.has_news.swap(false, Ordering::Relaxed);
        let may_rest = was_well && !has_news && self.activity.as_ref().is_some_and(Activity::is_idle);
        match last.filter(|look| may_rest && look.is_still_good()) {
            Some(Look { snapshot, read_at }) => {
                Look { snapshot: snapshot.with_nats_again(sources).await, read_at }
            }
            None => Look { snapshot: Snapshot::take(sources, &[]).await, read_at: Instant::now() },
        }
    }
}

impl Look {
    fn is_still_good(&self) -> bool {
        let Self { snapshot, read_at } = self;
        snapshot.records().is_some_and(|records| {
            read_at.elapsed() < if records.archive.is_some() { WITH_AN_ARCHIVE } else { WHILE_IDLE }
        })
    }
}
