//! Leads, and who is who: the tables behind them, and the locks that guard those. The decisions themselves are
//! in the crate `bustia-rules`.

pub mod conversations;
pub mod identities;
pub mod lead_changes;
pub mod leads;
pub mod links;
pub mod locking;
pub mod lookup;
pub mod merges;
pub mod person_locks;
pub mod phone_sightings;
pub mod resolve;
pub mod rows;
#[cfg(test)]
mod tests;
pub mod typed_numbers;
