//! Erasing a person for good, and purging what is old.

pub mod command;
mod erase;
mod eraser;
mod export;
mod media_trash;
mod pass;
mod personal_data;
mod purge;
mod redaction;
pub mod restore;
pub mod retention;
pub mod routes;
pub mod scrub;
pub mod scrub_archive;
pub mod subject;
pub mod sweep;
#[cfg(test)]
mod tests;
