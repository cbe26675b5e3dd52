//! Tests of the console's pages, on a real database.

mod pages;
mod search;
mod truth;
