//! The rules of the business, with no I/O. Every `merge` here is commutative and idempotent, which
//! is why order and redelivery do not matter.

#[cfg(test)]
mod any_order;
pub mod conversation;
pub mod current_phone;
pub mod decision;
pub mod delivery_status;
pub mod destination_health;
pub mod digest;
pub mod erasure;
pub mod event;
pub mod finding;
pub mod holders;
pub mod item;
mod kinship;
pub mod link;
pub mod link_set;
pub mod message;
pub mod meta_error;
mod misdated;
pub mod new_ids;
pub mod party;
pub mod people;
pub mod phone;
pub mod profile;
mod renumbering;
pub mod send;
pub mod sequences;
pub mod sighting;
mod sql;
pub mod stop_words;
mod tenure;
pub mod time;
pub mod typed_phone;
pub mod wamid;
pub mod words;
