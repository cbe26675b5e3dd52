//! How much a processor may hold in memory, and what each webhook counts for.

use bustia_whatsapp::Webhook;

const MIB: usize = 1024 * 1024;

/// Of all that is unsettled. Past this, nothing more is fetched.
pub const MAX_HELD: usize = 48 * MIB;
/// Of those that wait for a lock or a retry. Past this, they are handed back to NATS, so that fetching goes on.
pub const MAX_WAITING: usize = 36 * MIB;
/// Less than may wait. A webhook that was handed back for its own size would be stored anew without end.
const MAX_FOR_ONE: usize = 30 * MIB;
const ITEM_BYTES: usize = 1500;

/// Its text is there three times: in the body, and in each item's payload and words. The body alone says little, since
/// a history of short messages is ten times its size once parsed.
pub fn of(webhook: &Webhook) -> usize {
    (3 * webhook.body.len() + ITEM_BYTES * webhook.items.len()).min(MAX_FOR_ONE)
}

#[cfg(test)]
mod tests {
    use std::time::Instant;

    use bustia_devkit::testing::prelude::*;

    use super::super::{Batch, Worklist};
    use super::*;

    #[test]
    fn the_largest_webhook_may_wait_but_not_two() {
        let history: Vec<_> = (0..25_000).map(|at| customer(1).text(&at.to_string(), at, "ok")).collect();
        let webhook = Webhook::parse(packed(&[customer(1).history(&history)]), Some(1), chrono::Utc::now());
        assert_eq!(webhook.items.len(), history.len());

        let mut worklist = Worklist::default();
        for is_crowded in [false, true] {
            worklist.resting.push((Instant::now(), Batch::of(vec![webhook.clone()])));
            assert_eq!(worklist.is_crowded(), is_crowded);
        }
    }
}
