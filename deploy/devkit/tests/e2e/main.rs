//! End-to-end tests, in one binary so that it links once. Each starts its own PostgreSQL and NATS.

mod alarms;
mod connections;
mod dead_letters;
mod faults;
mod gateway;
mod identity;
mod ingest;
mod replay;
mod restore;
mod statuses;
mod stream;
mod system;
