//! Tests of sending, on a real database.

mod kinds;
mod listing;
mod never_twice;
mod pace;
mod refusals;
mod sending;
mod templates;
