//! Work that leaves the database: events and copies of media.

pub mod clearance;
