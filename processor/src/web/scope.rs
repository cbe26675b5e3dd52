//! What a token may do.

use strum::{Display, IntoStaticStr};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, IntoStaticStr, clap::ValueEnum)]
#[strum(serialize_all = "lowercase")]
pub enum Scope {
    /// Every GET of the API, the export included
    Read,
    /// Add and change leads, hand conversations over, and record messages
    Write,
    /// Send messages, upload files, see and cancel sends, and mark messages read
    Send,
    /// Erase a person, or the content of a message
    Erase,
    /// Sign in to the console
    Console,
}

impl Scope {
    pub fn name(self) -> &'static str {
        self.into()
    }
}
