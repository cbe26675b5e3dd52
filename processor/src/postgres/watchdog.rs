//! Gives every call to PostgreSQL a deadline. The server's own time-out cannot help when the network
//! drops packets and says nothing, so a connection that owes an answer for too long is closed.

use std::time::Duration;

use diesel::connection::{Instrumentation, InstrumentationEvent};
use tokio::sync::watch;

/// Diesel tells this of each call as it starts and ends.
pub struct CallCounter(watch::Sender<usize>);

/// The future ends once a call has gone unanswered for `deadline`.
pub fn new(deadline: Duration) -> (CallCounter, impl Future<Output = ()>) {
    let (counter, mut unanswered) = watch::channel(0);
    let watching = async move {
        loop {
            match tokio::time::timeout(deadline, unanswered.changed()).await {
                Err(_) if *unanswered.borrow() > 0 => return,
                // The connection was dropped. It gets a moment to say goodbye.
                Ok(Err(_)) => return tokio::time::sleep(Duration::from_secs(1)).await,
                _ => {}
            }
        }
    };
    (CallCounter(counter), watching)
}

impl Instrumentation for CallCounter {
    fn on_connection_event(&mut self, event: InstrumentationEvent<'_>) {
        match event {
            InstrumentationEvent::StartQuery { .. } => self.0.send_modify(|calls| *calls += 1),
            // After an error, calls that were sent along with this one are abandoned and never finish.
            InstrumentationEvent::FinishQuery { error: Some(_), .. } => {
                self.0.send_modify(|calls| *calls = 0)
            }
            InstrumentationEvent::FinishQuery { .. } => {
                self.0.send_modify(|calls| *calls = calls.saturating_sub(1))
            }
            _ => {}
        }
    }
}
