//! Reads a body within bounds of size, time and total memory.
//!
//! An upload is charged only for the bytes that have come, so one that stalls early costs little.
//! When memory runs short, uploads that keep the gateway waiting are dropped to make room.

use std::collections::VecDeque;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use actix_web::http::header::{CONTENT_LENGTH, HeaderMap};
use actix_web::web;
use bustia_shared::stream::MAX_BODY_BYTES;
use bytes::Bytes;
use futures_util::StreamExt;
use tokio::sync::{Semaphore, SemaphorePermit, oneshot};
use tokio::time::timeout_at;

use super::refusal::{Refusal, Sender};

const DEADLINE: Duration = Duration::from_secs(10);
/// Bodies up to this size are free, so that large uploads cannot starve the usual traffic.
const FREE_BYTES: usize = 16 * 1024;
const SHARED_BYTES: usize = 8 * 1024 * 1024;
/// Uploads that each hold some of the shared bytes could wait for one another for ever. So a few at a
/// time get a pass, and finish without them.
const PASSES: usize = 4;
/// While memory is short, an upload is dropped after one pause this long, or after pauses that add up to
/// [`SLOW`].
const STALLED: Duration = Duration::from_millis(200);
const SLOW: Duration = Duration::from_secs(2);

/// An upload that waits for memory holds the server's own buffers meanwhile, so only this many may.
const WAITERS: usize = 64;
const LEAVING: usize = 16;
/// Only this many uploads may pause at all, so that they cannot take every connection.
const PAUSING: usize = 256;

pub struct BodyReader {
    /// Oldest first. Dropping one's sender turns it away.
    waiters: Mutex<VecDeque<oneshot::Sender<()>>>,
    waiting_or_leaving: Semaphore,
    pausing: Semaphore,
    shared_bytes: Semaphore,
    passes: Semaphore,
}

/// Stands for a body's memory: hold it until the body is gone.
#[derive(Default)]
pub struct Memory<'a> {
    bytes: Option<SemaphorePermit<'a>>,
    pass: Option<SemaphorePermit<'a>>,
}

impl Default for BodyReader {
    fn default() -> Self {
        Self {
            waiters: Mutex::default(),
            pausing: Semaphore::new(PAUSING),
            waiting_or_leaving: Semaphore::new(WAITERS + LEAVING),
            shared_bytes: Semaphore::new(SHARED_BYTES),
            passes: Semaphore::new(PASSES),
        }
    }
}

impl BodyReader {
    pub async fn read(
        &self,
        headers: &HeaderMap,
        payload: web::Payload,
    ) -> Result<(Bytes, Memory<'_>), Refusal> {
        let declared =
            headers.get(CONTENT_LENGTH).and_then(|value| value.to_str().ok()?.parse::<usize>().ok());
        if declared.is_some_and(|length| length > MAX_BODY_BYTES) {
            return Err(Refusal::TooLarge);
        }
        self.fill(payload, Instant::now() + DEADLINE).await
    }

    async fn fill(
        &self,
        mut payload: web::Payload,
        deadline: Instant,
    ) -> Result<(Bytes, Memory<'_>), Refusal> {
        let (mut body, mut memory) = (Vec::new(), Memory::default());
        let (mut paused, mut pausing) = (Duration::ZERO, None);
        let incomplete = |body: &[u8]| Refusal::Incomplete(Sender::of(body));
        loop {
            let asked = Instant::now();
            if asked >= deadline {
                return Err(incomplete(&body));
            }
            let next = timeout_at(deadline.min(asked + STALLED).into(), payload.next()).await;
            paused += asked.elapsed();
            let is_in_the_way = body.len() > FREE_BYTES && self.passes.available_permits() == 0;
            if paused >= STALLED && pausing.is_none() && !matches!(next, Ok(None)) {
                pausing = Some(self.pausing.try_acquire().map_err(|_| incomplete(&body))?);
            }
            let chunk = match next {
                Ok(None) => return Ok((body.into(), memory)),
                Ok(Some(Ok(chunk))) if !(is_in_the_way && paused > SLOW) => chunk,
                Err(_) if !is_in_the_way => continue,
                _ => return Err(incomplete(&body)),
            };
            let length = body.len() + chunk.len();
            if length > MAX_BODY_BYTES {
                return Err(Refusal::TooLarge);
            }
            if length > FREE_BYTES && memory.pass.is_none() {
                let charging = timeout_at(deadline.into(), self.charge(&mut memory, chunk.len() as u32));
                charging.await.ok().flatten().ok_or_else(|| incomplete(&body))?;
            }
            body.extend_from_slice(&chunk);
        }
    }

    /// None if the upload was crowded out.
    async fn charge<'a>(&'a self, memory: &mut Memory<'a>, bytes: u32) -> Option<()> {
        tokio::select! {
            biased;
            Ok(more) = self.shared_bytes.acquire_many(bytes) => match &mut memory.bytes {
                Some(held) => held.merge(more),
                None => memory.bytes = Some(more),
            },
            pass = self.passes.acquire() => memory.pass = pass.ok(),
            () = self.wait_until_crowded_out() => return None,
        }
        Some(())
    }

    /// The oldest gives way, so that a flood of uploads cannot keep a later webhook from its turn.
    async fn wait_until_crowded_out(&self) {
        // In a burst, those who were turned away have not run yet, and still hold their buffers.
        let Ok(_standing) = self.waiting_or_leaving.try_acquire() else { return };
        let (place, turned_away) = oneshot::channel();
        {
            let mut waiters = self.waiters.lock().unwrap_or_else(PoisonError::into_inner);
            waiters.retain(|waiter| !waiter.is_closed());
            waiters.push_back(place);
            if waiters.len() > WAITERS {
                waiters.pop_front();
            }
        }
        turned_away.await.ok();
    }
}
