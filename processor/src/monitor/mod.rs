//! No silent failure. A snapshot of the whole system feeds `status`, the console and the watcher,
//! so all three always agree.

pub mod alarms;
mod channel;
pub mod elapsed;
mod gauges;
mod lookout;
pub mod meta;
pub mod snapshot;
pub mod watch;
