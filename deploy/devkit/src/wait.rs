//! Polling to a deadline, so that nothing sleeps for a result.

use std::time::{Duration, Instant};

/// Generous, since it only bounds a failure.
const DEADLINE: Duration = Duration::from_secs(90);
/// An attempt can cost a connection or a process, so a long wait looks less often.
const SHORTEST_PAUSE: Duration = Duration::from_millis(40);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// Tries until `attempt` succeeds. At the deadline, fails with its last error.
pub async fn until<T>(what: &str, mut attempt: impl AsyncFnMut() -> anyhow::Result<T>) -> anyhow::Result<T> {
    let started = Instant::now();
    loop {
        match attempt().await {
            Err(error) if started.elapsed() > DEADLINE => {
                return Err(error.context(format!("gave up waiting for {what}")));
            }
            Err(_) => tokio::time::sleep((started.elapsed() / 4).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)).await,
            done => return done,
        }
    }
}

pub async fn holds(
    what: &str,
    mut condition: impl AsyncFnMut() -> anyhow::Result<bool>,
) -> anyhow::Result<()> {
    until(what, async || if condition().await? { Ok(()) } else { Err(anyhow::anyhow!("not yet")) }).await
}
