//! The commands `erase` and `export`.

pub mod erase;
pub mod export;
pub mod person;
