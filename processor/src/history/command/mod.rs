//! The commands `replay`, `take-over`, `archive` and `stream`.

pub mod archive;
pub mod replay;
pub mod stream;
pub mod take_over;
