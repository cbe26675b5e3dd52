//! Reads a body within bounds of size, time and total memory.

use std::time::Duration;

use actix_web::http::header::{CONTENT_LENGTH, HeaderMap};
use actix_web::web;
use bustia_shared::stream::MAX_BODY_BYTES;
use bytes::Bytes;
use futures_util::StreamExt;
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::refusal::Refusal;

const DEADLINE: Duration = Duration::from_secs(10);
/// Bodies up to this size skip the budget, so that large uploads cannot starve the usual traffic.
const SMALL_BODY_BYTES: usize = 16 * 1024;
const LARGE_BODIES_AT_ONCE: usize = 16;

pub struct BodyReader {
    large_bodies: Semaphore,
}

impl Default for BodyReader {
    fn default() -> Self {
        Self { large_bodies: Semaphore::new(LARGE_BODIES_AT_ONCE) }
    }
}

impl BodyReader {
    /// The permit stands for the body's memory: hold it until the body is gone.
    pub async fn read(
        &self,
        headers: &HeaderMap,
        mut payload: web::Payload,
    ) -> Result<(Bytes, Option<SemaphorePermit<'_>>), Refusal> {
        let declared =
            headers.get(CONTENT_LENGTH).and_then(|value| value.to_str().ok()?.parse::<usize>().ok());
        if declared.is_some_and(|length| length > MAX_BODY_BYTES) {
            return Err(Refusal::TooLarge);
        }
        let reading = async {
            let (mut body, mut permit) = (Vec::new(), None);
            while let Some(chunk) = payload.next().await {
                let chunk = chunk.map_err(|_| Refusal::Incomplete)?;
                let length = body.len() + chunk.len();
                if length > MAX_BODY_BYTES {
                    return Err(Refusal::TooLarge);
                }
                if length > SMALL_BODY_BYTES && permit.is_none() {
                    permit = self.large_bodies.acquire().await.ok();
                }
                body.extend_from_slice(&chunk);
            }
            Ok((body.into(), permit))
        };
        tokio::time::timeout(DEADLINE, reading).await.unwrap_or(Err(Refusal::Incomplete))
    }
}
