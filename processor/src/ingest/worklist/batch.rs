//! A batch is the items that share one transaction: usually many whole webhooks, but it can be cut down
//! to one item.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use bustia_rules::erasure::Fate;
use bustia_rules::item::{Item, Record};
use bustia_whatsapp::Webhook;

use super::blame::Suspicion;

/// A webhook, and how far its items have come.
pub struct Job {
    pub webhook: Webhook,
    unfinished: AtomicUsize,
    dropped: AtomicUsize,
    /// Made when its first item must be parked.
    letters: OnceLock<Vec<Item>>,
}

#[derive(Clone)]
struct Piece {
    job: Arc<Job>,
    items: Range<usize>,
    /// Stands in for the piece's one item, once that is to be parked.
    letter: Option<Box<Item>>,
}

#[derive(Default)]
pub struct Batch {
    pieces: Vec<Piece>,
    /// How often it has failed on a lock since it was last cut.
    pub lock_failures: u32,
    pub suspicion: Option<Suspicion>,
}

impl Job {
    /// Whether it holds something that must leave the stream.
    pub fn must_be_cut(&self) -> bool {
        self.dropped.load(Ordering::Relaxed) > 0
    }
}

impl Piece {
    fn items(&self) -> &[Item] {
        match &self.letter {
            Some(letter) => std::slice::from_ref(letter),
            None => self.job.webhook.items.get(self.items.clone()).unwrap_or_default(),
        }
    }

    fn only(&self, items: Range<usize>) -> Self {
        Self { items, ..self.clone() }
    }
}

impl Batch {
    pub fn of(webhooks: Vec<Webhook>) -> Self {
        let whole = |webhook: Webhook| {
            let count = webhook.items.len();
            let job = Job { webhook, unfinished: count.into(), dropped: 0.into(), letters: OnceLock::new() };
            Piece { job: Arc::new(job), items: 0..count, letter: None }
        };
        Self { pieces: webhooks.into_iter().map(whole).collect(), ..Self::default() }
    }

    pub fn items(&self) -> impl Iterator<Item = &Item> {
        self.pieces.iter().flat_map(Piece::items)
    }

    pub fn len(&self) -> usize {
        self.pieces.iter().map(|piece| piece.items.len()).sum()
    }

    pub fn len_of_first(&self) -> usize {
        self.pieces.first().map_or(0, |piece| piece.items.len())
    }

    pub fn is_empty(&self) -> bool {
        self.pieces.is_empty()
    }

    pub fn is_parked(&self) -> bool {
        self.pieces.iter().any(|piece| piece.letter.is_some())
    }

    pub fn jobs(&self) -> impl Iterator<Item = &Arc<Job>> {
        self.pieces_by_job().filter_map(|pieces| Some(&pieces.first()?.job))
    }

    /// The webhooks that have nothing left once this batch commits.
    pub fn completes(&self) -> impl Iterator<Item = &Webhook> {
        self.pieces_by_job().filter_map(|pieces| {
            let (job, here) =
                (&pieces.first()?.job, pieces.iter().map(|piece| piece.items.len()).sum::<usize>());
            (job.unfinished.load(Ordering::Relaxed) == here).then_some(&job.webhook)
        })
    }

    /// Call it after the commit, with a flag for each item. Returns the webhooks that have nothing left.
    pub fn finish(self, fates: &[Fate]) -> Vec<Arc<Job>> {
        let (mut fates, mut finished) = (fates.iter(), Vec::new());
        for Piece { job, items, .. } in self.pieces {
            let dropped = fates.by_ref().take(items.len()).filter(|fate| **fate != Fate::Kept).count();
            job.dropped.fetch_add(dropped, Ordering::Relaxed);
            if job.unfinished.fetch_sub(items.len(), Ordering::Relaxed) == items.len() {
                finished.push(job);
            }
        }
        finished
    }

    /// Keeps at most `count` items, and returns the rest. A webhook is cut only if it is too large by itself.
    pub fn split_off(&mut self, count: usize) -> Self {
        let mut total = 0;
        let fitting = self.pieces.iter().take_while(|piece| {
            total += piece.items.len();
            total <= count
        });
        let mut rest = self.pieces.split_off(fitting.count());
        if let Some(first) = rest.first_mut().filter(|_| self.pieces.is_empty()) {
            let cut = first.items.start + count;
            self.pieces.push(first.only(first.items.start..cut));
            first.items.start = cut;
        }
        self.lock_failures *= u32::from(rest.is_empty());
        Self { pieces: rest, lock_failures: 0, suspicion: self.suspicion.clone() }
    }

    /// Takes out the items that `is_wanted`, and returns them.
    pub fn extract(&mut self, is_wanted: impl Fn(&Item) -> bool) -> Self {
        let mut wanted = Self::default();
        for piece in std::mem::take(&mut self.pieces) {
            if !piece.items().iter().any(&is_wanted) {
                self.pieces.push(piece);
                continue;
            }
            for (index, item) in piece.items.clone().zip(piece.items()) {
                let side = if is_wanted(item) { &mut wanted } else { &mut *self };
                side.pieces.push(piece.only(index..index + 1));
            }
        }
        wanted
    }

    pub fn append(&mut self, other: Self) {
        self.pieces.extend(other.pieces);
        self.pieces
            .sort_by_key(|piece| (piece.job.webhook.stream_seq, Arc::as_ptr(&piece.job), piece.items.start));
    }

    /// Puts a dead letter in the place of each item.
    pub fn into_dead_letters(mut self, reason: &str) -> Self {
        for piece in &mut self.pieces {
            let Job { webhook, letters, .. } = &*piece.job;
            let letters = letters
                .get_or_init(|| bustia_whatsapp::take_apart(&webhook.body, webhook.received_at.into()));
            let mut letter = piece.items().first().and_then(|item| letters.get(item.place)).cloned();
            if let Some(Item { arrival, record: Record::DeadLetter(letter), .. }) = &mut letter {
                (arrival.stream_seq, letter.reason) = (webhook.stream_seq, reason.to_owned());
            }
            piece.letter = letter.map(Box::new);
        }
        self
    }

    fn pieces_by_job(&self) -> impl Iterator<Item = &[Piece]> {
        self.pieces.chunk_by(|a, b| Arc::ptr_eq(&a.job, &b.job))
    }
}
