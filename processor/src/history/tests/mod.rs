//! Tests of replay and catching up, on a real database.

mod replay;
mod resend;
mod restore;
