//! No silent failure. A snapshot of the whole system feeds `status`, the console and the watcher,
//! so all three always agree.

pub mod alarms;
pub mod announcements;
mod channel;
pub mod command;
mod gauges;
mod lookout;
pub mod overview;
pub mod snapshot;
pub mod watch;
