//! Tests of events and their delivery, on a real database.

mod announcing;
mod changes;
mod delivery;
mod destinations;
mod forwarding;
mod order;
