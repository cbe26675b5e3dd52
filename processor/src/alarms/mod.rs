//! What an alarm is.

pub mod acknowledgements;
pub mod incidents;
