//! The stream as a record: replaying it, and checking that the database accounts for all of it.

pub mod archivist;
pub mod audit;
pub mod catch_up;
mod losses;
pub mod reader;
mod recovery;
pub mod replay;
mod rewind;
pub mod served;
