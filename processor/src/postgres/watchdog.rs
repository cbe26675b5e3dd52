//! Gives every call to PostgreSQL a deadline. The server's own time-out cannot help when the network
//! drops packets and says nothing, so a connection that owes an answer for too long is closed.

use std::time::Duration;

use diesel::connection::{Instrumentation, InstrumentationEvent};
use tokio::sync::watch;
use tokio::time::Instant;

/// Diesel tells this of each call as it starts and ends.
pub struct CallCounter(watch::Sender<Calls>);

#[derive(Clone, Copy)]
struct Calls {
    unanswered: usize,
    changed_at: Instant,
}

/// The future ends once a call has gone unanswered for `deadline`.
pub fn new(deadline: Duration) -> (CallCounter, impl Future<Output = ()>) {
    let (counter, mut calls) = watch::channel(Calls { unanswered: 0, changed_at: Instant::now() });
    let watching = async move {
        loop {
            let Calls { unanswered, changed_at } = *calls.borrow();
            let silence = if unanswered > 0 { changed_at.elapsed() } else { Duration::ZERO };
            if silence >= deadline {
                return;
            }
            if let Ok(Err(_)) = tokio::time::timeout(deadline - silence, calls.changed()).await {
                // The connection was dropped. It gets a moment to say goodbye.
                return tokio::time::sleep(Duration::from_secs(1)).await;
            }
        }
    };
    (CallCounter(counter), watching)
}

impl CallCounter {
    /// It does not wake the watcher, which would cost two wake-ups for each statement.
    fn count(&self, change: impl FnOnce(usize) -> usize) {
        self.0.send_if_modified(|calls| {
            *calls = Calls { unanswered: change(calls.unanswered), changed_at: Instant::now() };
            false
        });
    }
}

impl Instrumentation for CallCounter {
    fn on_connection_event(&mut self, event: InstrumentationEvent<'_>) {
        match event {
            InstrumentationEvent::StartQuery { .. } => self.count(|unanswered| unanswered + 1),
            // After an error, calls that were sent along with this one are abandoned and never finish.
            InstrumentationEvent::FinishQuery { error: Some(_), .. } => self.count(|_| 0),
            InstrumentationEvent::FinishQuery { .. } => self.count(|unanswered| unanswered.saturating_sub(1)),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn the_deadline_runs_from_the_last_sign_of_life_while_a_call_is_owed() {
        let ((counter, overdue), started) = (new(Duration::from_secs(10)), Instant::now());
        let calling = async {
            for (pause, unanswered) in [(25, 2), (8, 1)] {
                tokio::time::sleep(Duration::from_secs(pause)).await;
                counter.count(|_| unanswered);
            }
        };
        tokio::join!(overdue, calling);
        assert_eq!(started.elapsed(), Duration::from_secs(43));
    }
}
