//! Tests of the queue, on a real database.

mod order;
