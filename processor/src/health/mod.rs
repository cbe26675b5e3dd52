//! No silent failure. A snapshot of the whole system feeds `status`, the console and the watcher,
//! so all three always agree.

mod announcements;
mod channel;
pub mod command;
mod gauges;
mod receiving;
mod refusals;
mod sampler;
pub mod snapshot;
mod storing;
pub mod table;
#[cfg(test)]
mod tests;
pub mod watch;
