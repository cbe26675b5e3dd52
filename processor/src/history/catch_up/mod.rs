//! The one catch-up. It brings any database up to the log: first the journal, so that every lead has its id and every
//! erasure is known, and then the webhooks. A restore, a failover, an empty database and a rebuild beside production
//! differ only in where they start.

pub mod decisions;
mod released;
mod rows;
pub mod webhooks;
