//! One file for each table that a webhook adds to.

pub mod group_statuses;
pub mod handovers;
pub mod media_offers;
pub mod messages;
pub mod notices;
pub mod parking;
pub mod progress;
pub mod send_statuses;
pub mod status_times;
pub mod traffic;
pub mod turn_messages;
