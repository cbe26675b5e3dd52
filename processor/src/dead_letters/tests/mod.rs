//! Tests of dead letters, on a real database.

mod parking;
