//! The API's routes for messages and conversations.

pub mod conversations;
pub mod detail;
pub mod timeline;
