//! End-to-end tests, in one binary so that it links once. Each starts its own PostgreSQL and NATS.

mod alarms;
mod api;
mod api_client;
mod browser;
mod connections;
mod console;
mod dead_letters;
mod deployment;
mod erasure;
mod events;
mod faults;
mod gateway;
mod graph;
mod identity;
mod import;
mod ingest;
mod media;
mod recipes;
mod replay;
mod restore;
mod retention;
mod statuses;
mod stream;
mod system;
mod up;
mod upgrade;
