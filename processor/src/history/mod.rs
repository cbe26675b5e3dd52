//! The stream as a record: replaying it, and checking that the database accounts for all of it.

pub mod aim;
pub mod archivist;
pub mod audit;
pub mod carry_over;
pub mod catch_up;
pub mod follow;
mod losses;
pub mod reader;
mod recovery;
pub mod replay;
mod rewind;
pub mod served;
