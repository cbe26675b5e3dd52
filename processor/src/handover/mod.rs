//! Hands a conversation to staff or back to the bot: by the API, or when staff have been silent for a day. A reply
//! from the Business app does it too, in `ingest/tables/handovers.rs`.

pub mod lapse;
pub mod routes;
#[cfg(test)]
mod tests;
