//! No silent failure. A snapshot of the whole system feeds `status`, the console and the watcher,
//! so all three always agree.

pub mod alarms;
pub mod elapsed;
mod ledger;
pub mod snapshot;
pub mod watch;
