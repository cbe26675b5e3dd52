//! Tests of the import, on a real database.

mod exports;
mod files;
