//! Tests of the API as a whole, on a real database.

mod api;
