//! The stream as a record: replaying it, and checking that the database accounts for all of it.

pub mod alarms;
pub mod archivist;
pub mod audit;
mod carry_over;
mod catch_up;
pub mod command;
pub mod deletion;
mod filter;
mod follow;
mod losses;
pub mod reader;
mod recovery;
mod replay;
mod retell;
mod rewind;
#[cfg(test)]
mod tests;
