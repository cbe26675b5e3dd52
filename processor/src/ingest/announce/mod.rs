//! Writes events into the outbox, in the transaction that caused them. `events/` delivers them.

pub mod causes;
pub mod events;
pub mod forward;
mod offsets;
pub mod outbox;
pub mod payloads;
