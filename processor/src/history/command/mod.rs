//! The commands `replay`, `carry-over`, `archive` and `stream`.

pub mod archive;
pub mod carry_over;
pub mod replay;
pub mod stream;
