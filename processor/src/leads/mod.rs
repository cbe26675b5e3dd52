//! What a CRM or an operator does to leads: add, change, merge, split and poll them.

pub mod command;
mod correction;
pub mod crm;
mod decisions;
pub mod edit;
pub mod job;
mod lead_edits;
mod lead_feed;
mod locked;
pub mod routes;
#[cfg(test)]
mod tests;
pub mod upsert;
