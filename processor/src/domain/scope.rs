//! What a token may do.

use strum::{Display, IntoStaticStr};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, IntoStaticStr, clap::ValueEnum)]
#[strum(serialize_all = "lowercase")]
pub enum Scope {
    /// Every GET of the API, the export included
    Read,
    /// Add and change leads, and record messages
    Write,
    /// Reserved for sending messages: no route needs it
    Send,
    /// Erase a person
    Erase,
    /// Sign in to the console
    Console,
}

impl Scope {
    pub fn name(self) -> &'static str {
        self.into()
    }
}
