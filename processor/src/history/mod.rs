//! The log as a record: catching up with it, replaying it, and checking that the database accounts for all of it.

pub mod alarms;
pub mod archivist;
pub mod audit;
pub mod catch_up;
pub mod command;
pub mod deletion;
mod filter;
mod follow;
mod gone;
mod losses;
pub mod reader;
mod replay;
mod retell;
mod rewind;
#[cfg(test)]
mod tests;
mod unheard;
