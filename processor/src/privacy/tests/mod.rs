//! Tests of what is shown and of retention, on a real database.

mod leaks;
mod retention;
