//! Tests of ingest, on a real database.

mod isolation;
mod merging;
mod statuses;
mod storing;
