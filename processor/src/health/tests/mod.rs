//! Tests of the verdict, on a real database.

mod verdict;
