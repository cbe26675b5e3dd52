//! What every command shares: its connection, and how it prints.

pub mod open;
pub mod output;
pub mod phone;
