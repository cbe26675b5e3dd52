//! Tests of tokens, on a real database.

mod tokens;
