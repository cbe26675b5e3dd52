//! What Meta has said about each business number, kept for a while because Meta rations these calls.
//!
//! Reading runs in a task of its own. So a slow answer is never given up because a send could wait no longer, and
//! the last answer serves meanwhile.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};
use tokio::sync::watch;

use crate::graph::Failure;

/// Before asking again after a failure.
pub const SHORTEST_REST: Duration = Duration::from_secs(60);

pub struct Cache<T>(Mutex<HashMap<String, watch::Sender<Entry<T>>>>);

pub struct Entry<T> {
    /// The last answer, and when it was asked for.
    pub read: Option<(Arc<T>, DateTime<Utc>)>,
    /// Set if the last attempt failed.
    pub failure: Option<Failure>,
    pub reading_since: Option<Instant>,
    ended_at: Option<Instant>,
}

impl<T> Default for Cache<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T: Send + Sync + 'static> Cache<T> {
    /// It changes when a reading ends.
    pub fn watch(&self, number: &str) -> watch::Receiver<Entry<T>> {
        self.entry(number).subscribe()
    }

    /// Begins to read again, unless that is under way or has ended within `kept_for`.
    pub fn refresh<F>(&self, number: &str, kept_for: Duration, read: impl FnOnce() -> F)
    where
        F: Future<Output = Result<T, Failure>> + Send + 'static,
    {
        let entry = self.entry(number);
        let has_begun = entry.send_if_modified(|entry| {
            let rest = if entry.failure.is_some() { SHORTEST_REST } else { kept_for };
            let is_due =
                entry.reading_since.is_none() && entry.ended_at.is_none_or(|at| at.elapsed() >= rest);
            entry.reading_since = if is_due { Some(Instant::now()) } else { entry.reading_since };
            is_due
        });
        if has_begun {
            let (reading, asked_at) = (read(), Utc::now());
            tokio::spawn(async move {
                let answer = reading.await;
                entry.send_modify(|entry| {
                    (entry.reading_since, entry.ended_at) = (None, Some(Instant::now()));
                    entry.failure = answer.map(|value| entry.read = Some((Arc::new(value), asked_at))).err();
                });
            });
        }
    }

    fn entry(&self, number: &str) -> watch::Sender<Entry<T>> {
        let blank =
            || watch::Sender::new(Entry { read: None, failure: None, reading_since: None, ended_at: None });
        self.0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .entry(number.into())
            .or_insert_with(blank)
            .clone()
    }
}
