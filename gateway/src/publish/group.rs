//! Group commit. Where NATS syncs each message, it syncs an atomic batch only once. Webhooks that come while one
//! group is being stored make the next.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use tokio::sync::{mpsc, oneshot};

use super::entry::{Entry, Stored, StreamWriter};
use super::pace::{Pace, Way};
use super::seen::Seen;

/// A batch has a fixed cost of about this many syncs.
const SMALLEST_BATCH: usize = 12;
const LARGEST_BATCH: usize = 500;
/// Larger bodies gain little, and would make the others wait.
const LARGEST_BODY: usize = 32 * 1024;
const LONGEST_WAIT_FOR_MORE: Duration = Duration::from_millis(4);

pub struct Grouper {
    queue: mpsc::Sender<Waiter>,
    pace: Arc<Mutex<Pace>>,
}

struct Waiter {
    entry: Entry,
    answer: oneshot::Sender<Stored>,
}

impl Grouper {
    pub fn start(writer: Arc<StreamWriter>) -> Self {
        let ((queue, waiters), pace) = (mpsc::channel(LARGEST_BATCH), Arc::<Mutex<Pace>>::default());
        tokio::spawn(store_groups(writer, waiters, pace.clone()));
        Self { queue, pace }
    }

    pub fn wants(&self, entry: &Entry) -> bool {
        entry.body.bytes().len() <= LARGEST_BODY && lock(&self.pace).way(Instant::now()) != Way::Plain
    }

    pub async fn publish(&self, entry: Entry) -> Stored {
        let (answer, answered) = oneshot::channel();
        self.queue.send(Waiter { entry, answer }).await.ok();
        answered.await.map_err(|_| "the gateway is stopping")?
    }
}

async fn store_groups(
    writer: Arc<StreamWriter>,
    mut waiters: mpsc::Receiver<Waiter>,
    pace: Arc<Mutex<Pace>>,
) {
    let (mut group, mut seen) = (Vec::new(), Seen::default());
    loop {
        // Some may have been gathered already, and then only those who have come since are added.
        if group.is_empty() || !waiters.is_empty() {
            let room = LARGEST_BATCH - group.len();
            waiters.recv_many(&mut group, room).await;
        }
        if group.is_empty() {
            return;
        }
        // A request that gave up has been answered 503, and Meta sends it again.
        let waiting = group.drain(..).filter(|waiter| !waiter.answer.is_closed());
        let (mut new, repeats): (Vec<_>, Vec<_>) = waiting.partition(|waiter| seen.is_new(&waiter.entry.id));
        let way = || lock(&pace).way(Instant::now());

        if new.len() >= SMALLEST_BATCH && way() == Way::PlainAndTimed {
            let (timed, started) = (new.drain(..SMALLEST_BATCH).collect(), Instant::now());
            one_by_one(&writer, timed).await;
            lock(&pace).timed(SMALLEST_BATCH as u32, started.elapsed(), Instant::now());
        }
        if new.len() >= SMALLEST_BATCH && way() == Way::Batched {
            let (answered, started) = (new.len(), Instant::now());
            together(&writer, new).await;
            let patience = (started.elapsed() / 2).min(LONGEST_WAIT_FOR_MORE);
            tokio::join!(gather(&mut waiters, &mut group, answered, patience), one_by_one(&writer, repeats));
        } else {
            one_by_one(&writer, new).await;
            one_by_one(&writer, repeats).await;
        }
    }
}

/// A sender with a fixed number of connections sends more as soon as a batch is answered. Without this short wait for
/// those, its webhooks would split into two groups that take turns, and each would pay a batch's fixed cost.
async fn gather<T>(waiters: &mut mpsc::Receiver<T>, group: &mut Vec<T>, answered: usize, patience: Duration) {
    let expected = (waiters.len() + answered).min(LARGEST_BATCH);
    let filling = async { while waiters.recv_many(group, expected - group.len()).await > 0 {} };
    tokio::time::timeout(patience, filling).await.ok();
}

/// Whatever went wrong with the batch, publishing each alone is safe: one that it did store is then a duplicate.
async fn together(writer: &StreamWriter, group: Vec<Waiter>) {
    let entries: Vec<_> = group.iter().map(|waiter| &waiter.entry).collect();
    let Some(first) = writer.publish_together(&entries).await else { return one_by_one(writer, group).await };
    for (waiter, sequence) in group.into_iter().zip(first..) {
        waiter.answer.send(Ok(Some(sequence))).ok();
    }
}

async fn one_by_one(writer: &StreamWriter, group: Vec<Waiter>) {
    let publish = |Waiter { entry, mut answer }| async move {
        tokio::select! {
            stored = writer.publish(&entry) => drop(answer.send(stored)),
            () = answer.closed() => {}
        }
    };
    join_all(group.into_iter().map(publish)).await;
}

fn lock(pace: &Mutex<Pace>) -> MutexGuard<'_, Pace> {
    pace.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_group_waits_for_as_many_as_were_answered_but_only_briefly() {
        for (coming, gathered, waited) in [(2, 5, 1), (1, 4, 4)] {
            let ((queue, mut waiters), mut group) = (mpsc::channel(16), Vec::new());
            let send = |count| (0..count).for_each(|_| queue.try_send(()).unwrap());
            send(3);
            let started = tokio::time::Instant::now();
            let later = async {
                tokio::time::sleep(Duration::from_millis(1)).await;
                send(coming);
            };
            tokio::join!(gather(&mut waiters, &mut group, 2, LONGEST_WAIT_FOR_MORE), later);
            assert_eq!((group.len(), started.elapsed()), (gathered, Duration::from_millis(waited)));
        }
    }
}
