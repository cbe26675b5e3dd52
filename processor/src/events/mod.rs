//! Delivers events, at least once. Each destination has one owner among the processors, so a dead one delays no other.
//! Start reading at `owner/mod.rs`.

pub mod alarms;
pub mod backlog;
pub mod command;
pub mod destinations;
pub mod event_schemas;
mod exchange;
mod gaps;
pub mod heard;
pub mod job;
mod lead_updates;
mod lines;
mod owner;
mod post;
mod probes;
mod read_ahead;
mod sample;
mod signing;
#[cfg(test)]
mod tests;
mod unread;

/// The highest limit that a destination can be given.
pub const MOST_IN_FLIGHT: u16 = 1000;
