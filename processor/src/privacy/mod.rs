//! Erasing a person for good, and purging what is old.

pub mod erase;
pub mod everywhere;
pub mod export;
pub mod log;
pub mod redact;
pub mod retention;
mod scrub;
pub mod subject;
