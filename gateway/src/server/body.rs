//! Reads a body within bounds of size, time and total memory.
//!
//! An upload is charged only for the bytes that have come, so one that stalls early costs little.
//! When memory runs short, uploads that keep the gateway waiting are dropped to make room.

use std::time::{Duration, Instant};

use actix_web::http::header::{CONTENT_LENGTH, HeaderMap};
use actix_web::web;
use bustia_shared::stream::MAX_BODY_BYTES;
use bytes::Bytes;
use futures_util::StreamExt;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::refusal::{Refusal, Sender};

const DEADLINE: Duration = Duration::from_secs(10);
/// Bodies up to this size are free, so that large uploads cannot starve the usual traffic.
const FREE_BYTES: usize = 16 * 1024;
const SHARED_BYTES: usize = 16 * 1024 * 1024;
/// Uploads that each hold some of the shared bytes could wait for one another for ever. So a few at a
/// time get a pass, and finish without them.
const PASSES: usize = 4;
/// While memory is short, an upload is dropped after one pause this long, or after pauses that add up to
/// [`SLOW`].
const STALLED: Duration = Duration::from_millis(200);
const SLOW: Duration = Duration::from_secs(2);

pub struct BodyReader {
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
        Self { shared_bytes: Semaphore::new(SHARED_BYTES), passes: Semaphore::new(PASSES) }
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
        let mut body = Vec::new();
        match tokio::time::timeout(DEADLINE, self.fill(&mut body, payload)).await {
            Ok(memory) => Ok((body.into(), memory?)),
            Err(_) => Err(Refusal::Incomplete(Sender::of(&body))),
        }
    }

    async fn fill(&self, body: &mut Vec<u8>, mut payload: web::Payload) -> Result<Memory<'_>, Refusal> {
        let (mut memory, mut paused) = (Memory::default(), Duration::ZERO);
        loop {
            let asked = Instant::now();
            let next = tokio::time::timeout(STALLED, payload.next()).await;
            paused += asked.elapsed();
            let is_in_the_way = body.len() > FREE_BYTES && self.passes.available_permits() == 0;
            let chunk = match next {
                Ok(None) => return Ok(memory),
                Ok(Some(Ok(chunk))) if !(is_in_the_way && paused > SLOW) => chunk,
                Err(_) if !is_in_the_way => continue,
                _ => return Err(Refusal::Incomplete(Sender::of(body))),
            };
            let length = body.len() + chunk.len();
            if length > MAX_BODY_BYTES {
                return Err(Refusal::TooLarge);
            }
            if length > FREE_BYTES && memory.pass.is_none() {
                self.charge(&mut memory, chunk.len() as u32).await;
            }
            body.extend_from_slice(&chunk);
        }
    }

    async fn charge<'a>(&'a self, memory: &mut Memory<'a>, bytes: u32) {
        tokio::select! {
            biased;
            Ok(more) = self.shared_bytes.acquire_many(bytes) => match &mut memory.bytes {
                Some(held) => held.merge(more),
                None => memory.bytes = Some(more),
            },
            pass = self.passes.acquire() => memory.pass = pass.ok(),
        }
    }
}
