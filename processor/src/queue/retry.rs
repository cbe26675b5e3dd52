//! When a failed job is tried again.

use std::time::Duration;

/// The waits between attempts. After the last, the job has failed for good.
#[derive(Clone)]
pub struct RetryPolicy(pub Vec<Duration>);

impl RetryPolicy {
    pub fn total(&self) -> Duration {
        self.0.iter().sum()
    }

    /// With jitter, so that a server which comes back is not hit by everything at once.
    pub fn wait_after(&self, attempts: i32) -> Option<Duration> {
        let wait = self.0.get(usize::try_from(attempts - 1).ok()?)?;
        Some(wait.mul_f64(rand::random_range(1.0..1.2)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_attempt_has_its_wait_and_the_last_has_none() {
        let policy = RetryPolicy(vec![Duration::from_secs(1), Duration::from_secs(4)]);
        assert_eq!(
            [1, 2, 3].map(|attempts| policy.wait_after(attempts).map(|wait| wait.as_secs())),
            [Some(1), Some(4), None]
        );
    }
}
