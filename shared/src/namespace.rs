//! The names that one business uses on a NATS server that it may share with others.

use std::fmt;
use std::str::FromStr;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Namespace(String);

impl Namespace {
    pub fn stream(&self) -> String {
        self.0.to_uppercase()
    }

    /// A small stream beside the main one. No namespace can claim its name, since none holds a `~`.
    pub fn side_stream(&self, purpose: &str) -> String {
        format!("{}~{purpose}", self.0).to_uppercase()
    }

    pub fn webhooks(&self) -> String {
        self.subject("webhooks")
    }

    pub fn subject(&self, rest: &str) -> String {
        format!("{}.{rest}", self.0)
    }
}

impl FromStr for Namespace {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_' || c == '-';
        if (1..=32).contains(&name.len()) && name.chars().all(allowed) {
            Ok(Self(name.to_owned()))
        } else {
            Err("use 1 to 32 lower-case letters, digits, '_' or '-'")
        }
    }
}

impl fmt::Display for Namespace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
