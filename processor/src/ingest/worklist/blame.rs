//! Decides whether an item that fails alone is to blame, or an outage is.
//!
//! A CRM's trigger can raise any SQLSTATE, so the code settles it only where it plainly names the data.
//! Otherwise the evidence is that others were stored between two failures of this item.

use std::time::{Duration, Instant};

use crate::ingest::tables::traffic::Counts;
use crate::postgres::fault::Fault;

/// For errors that a healthy item can also meet now and then, such as a deadlock.
const PATIENCE: Duration = Duration::from_secs(10);

/// A first failure, and what had been stored by then.
#[derive(Clone)]
pub struct Suspicion {
    code: String,
    since: Instant,
    stored: Counts,
}

pub struct Evidence {
    /// By all processors, as of the latest failure.
    pub stored: Counts,
    /// Storing a message touches more tables than a status does, so only another message speaks against it.
    pub has_content: bool,
    pub are_others_failing: bool,
    pub now: Instant,
}

impl Suspicion {
    /// Keeps the earlier one, if the error is the same.
    pub fn after(earlier: Option<Self>, fault: &Fault, stored: Counts) -> Self {
        let first = || Self { code: fault.code.clone(), since: Instant::now(), stored };
        earlier.filter(|earlier| earlier.code == fault.code).unwrap_or_else(first)
    }

    pub fn is_confirmed(&self, fault: &Fault, evidence: &Evidence) -> bool {
        let (before, now) = (self.stored, evidence.stored);
        let others_were_stored =
            now.messages > before.messages || (!evidence.has_content && now.statuses > before.statuses);
        let has_lasted = !fault.can_come_and_go() || evidence.now - self.since >= PATIENCE;
        // On a disk that is nearly full some writes fit and others do not.
        let is_alone = !(fault.is_lack_of_resources() && evidence.are_others_failing);
        others_were_stored && has_lasted && is_alone
    }

    pub fn age(&self) -> Duration {
        self.since.elapsed()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_blamed(
        code: &str,
        (messages, statuses): (i64, i64),
        seconds: u64,
        are_others_failing: bool,
    ) -> bool {
        let fault = Fault { code: code.into(), message: String::new() };
        let suspicion = Suspicion::after(None, &fault, Counts::default());
        let now = suspicion.since + Duration::from_secs(seconds);
        let stored = Counts { messages, statuses, leads: 0 };
        suspicion.is_confirmed(&fault, &Evidence { stored, has_content: true, are_others_failing, now })
    }

    #[test]
    fn a_message_is_blamed_only_once_another_message_was_stored() {
        assert!(is_blamed("P0002", (1, 0), 0, false));
        assert!(!is_blamed("P0002", (0, 0), 3600, false));
        assert!(!is_blamed("42501", (0, 500), 3600, false));
    }

    #[test]
    fn an_error_that_can_pass_must_last_and_a_full_disk_must_strike_one_item() {
        assert_eq!([1, 10].map(|seconds| is_blamed("40P01", (1, 0), seconds, true)), [false, true]);
        assert_eq!([true, false].map(|others| is_blamed("53100", (1, 0), 10, others)), [false, true]);
    }
}
