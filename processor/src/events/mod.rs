//! Delivers events, at least once. Each destination has a lane of its own, so a dead one delays no other.

pub mod alarms;
pub mod backlog;
pub mod command;
mod deliveries;
pub mod destinations;
pub mod event_schemas;
mod gaps;
pub mod heard;
pub mod job;
mod lane;
mod lead_updates;
mod pace;
mod post;
mod sample;
mod signing;
mod slots;
#[cfg(test)]
mod tests;

/// The highest limit that a destination can be given.
pub const MOST_IN_FLIGHT: u16 = 1000;
