//! Tests of copying files, on a real database.

mod copying;
mod no_store;
mod upload;
