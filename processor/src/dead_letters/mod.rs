//! Items that could not be stored, from the time that ingest parks them.

pub mod alarms;
pub mod command;
pub mod queries;
#[cfg(test)]
mod tests;
