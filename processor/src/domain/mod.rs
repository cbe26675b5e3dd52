//! The rules of the business, with no I/O. Every `merge` here is commutative and idempotent, which
//! is why order and redelivery do not matter.

#[cfg(test)]
mod any_order;
pub mod delivery_status;
pub mod digest;
pub mod erasure;
pub mod event;
pub mod holders;
pub mod item;
pub mod marker;
pub mod message;
pub mod party;
pub mod people;
pub mod phone;
pub mod profile;
pub mod sequences;
pub mod time;
pub mod typed_phone;
pub mod wamid;
