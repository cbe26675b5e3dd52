//! The commands `destinations` and `events`.

pub mod destinations;
pub mod exhausted;
