//! Tests of export, erasure and retention, on a real database.

mod retention;
