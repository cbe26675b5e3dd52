//! Tests of what a CRM does to leads, on a real database.

mod consent;
mod corrections;
mod lists;
mod merges;
