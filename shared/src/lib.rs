//! What both services use, and nothing else.

pub mod health;
pub mod logging;
pub mod namespace;
pub mod nats;
pub mod ops;
pub mod refusals;
pub mod roll_call;
pub mod settings;
pub mod shutdown;
pub mod stream;
pub mod throttle;
