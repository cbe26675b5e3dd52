//! Whether a processor has had anything to do lately. One that has not asks the database far less, since many of
//! them may share a hosted pooler.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use tokio::sync::watch;

const IDLE_AFTER: Duration = Duration::from_secs(10);
/// While nothing is waiting, only a lost wake-up can leave work to find.
const IDLE_POLL: Duration = Duration::from_secs(45);

#[derive(Clone)]
pub struct Activity {
    last_at: Arc<Mutex<Instant>>,
    commits: watch::Sender<()>,
}

/// One listener's view of the commits that queued work.
pub struct Commits(watch::Receiver<()>);

impl Default for Activity {
    fn default() -> Self {
        Self { last_at: Arc::new(Mutex::new(Instant::now())), commits: watch::Sender::new(()) }
    }
}

impl Activity {
    pub fn stir(&self) {
        *self.last_at.lock().unwrap_or_else(PoisonError::into_inner) = Instant::now();
    }

    pub fn is_idle(&self) -> bool {
        self.last_at.lock().unwrap_or_else(PoisonError::into_inner).elapsed() >= IDLE_AFTER
    }

    /// Passes on PostgreSQL's word that work was committed.
    pub fn committed(&self) {
        self.stir();
        self.commits.send_replace(());
    }

    pub fn commits(&self) -> Commits {
        Commits(self.commits.subscribe())
    }

    /// Waits for `step`, and for further steps while the processor is idle, up to the idle poll.
    pub async fn pause(&self, step: Duration) {
        let steps = async {
            tokio::time::sleep(step).await;
            while self.is_idle() {
                tokio::time::sleep(step).await;
            }
        };
        tokio::time::timeout(idle_poll(), steps).await.ok();
    }
}

impl Commits {
    /// Waits for one that this listener has not yet seen, or for the idle poll.
    pub async fn next(&mut self) {
        tokio::time::timeout(idle_poll(), self.0.changed()).await.ok();
    }
}

/// The jobs' polls are spread out, so that one connection serves them all.
fn idle_poll() -> Duration {
    IDLE_POLL.mul_f64(rand::random_range(0.6..1.0))
}
