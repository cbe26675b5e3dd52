//! Erasing a person for good, and purging what is old.

pub mod erase;
pub mod log;
pub mod retention;
pub mod scrub;
pub mod subject;
