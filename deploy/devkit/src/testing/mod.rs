//! What tests are written with, both those in the processor's crate and those from end to end.

mod api;
pub mod prelude;
mod sender;
mod system;

pub use self::sender::Sender;
pub use self::system::System;
