//! The commands `status` and `alarms`.

pub mod acknowledge;
pub mod status;
