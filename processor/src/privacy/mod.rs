//! Erasing a person for good, and purging what is old.

pub mod command;
mod erase;
mod eraser;
mod export;
pub mod log;
mod media_trash;
mod personal_data;
mod purge;
pub mod redact;
pub mod retention;
pub mod routes;
mod scrub;
pub mod subject;
#[cfg(test)]
mod tests;
