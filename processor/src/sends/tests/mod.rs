//! Tests of sending, on a real database.

mod kinds;
mod never_twice;
mod pace;
mod refusals;
mod sending;
mod templates;
mod listing;
