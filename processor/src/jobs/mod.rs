//! Background jobs.

pub mod activity;
