//! Items in, one transaction out. It knows neither NATS nor HTTP: live traffic, replay, dead-letter
//! retry, the import and the API all come through here. `apply.rs` is the body of the transaction,
//! `commit.rs` opens it for webhooks, and `worklist/` decides which of them share one.

pub mod announce;
pub mod apply;
mod commit;
mod outcome;
pub mod policy;
pub mod preview;
mod routine;
pub mod screen;
mod sorted;
mod status_guard;
mod stops;
pub mod tables;
#[cfg(test)]
mod tests;
mod worklist;

use bustia_rules::stop_words::StopWords;
use secrecy::SecretString;

pub use self::announce::outbox::Audience;
pub use self::apply::apply;
pub use self::outcome::Outcome;
pub use self::worklist::{Done, Worklist, memory};
pub use crate::people::locking::Locking;
use crate::postgres::End;

#[derive(Clone)]
pub struct Mode {
    pub emits_events: bool,
    pub audience: Audience,
    /// A catch-up also tells of what is already stored. An event waits under whichever copy of its cause was stored
    /// first, and a catch-up may meet the copies in another order.
    pub is_catch_up: bool,
    /// Also re-derive what was parsed from items that are already stored.
    pub rewrites: bool,
    pub end: End,
    pub locking: Locking,
    /// The stream whose progress to record.
    pub stream: Option<String>,
    /// Whether it comes from the processors' own consumer, and not from a replay.
    pub is_live: bool,
    /// Store nothing unless the database is known to have the whole journal. It can be restored at any moment, and a
    /// webhook would then make a lead that the journal already has.
    pub needs_journal: bool,
    pub erasure_secret: Option<SecretString>,
    /// For signing a webhook that was cut down.
    pub app_secrets: Vec<SecretString>,
    pub stop_words: StopWords,
}

impl Mode {
    /// Adds what is missing, and tells nobody.
    pub fn quiet(
        erasure_secret: Option<SecretString>,
        app_secrets: Vec<SecretString>,
        stop_words: StopWords,
    ) -> Self {
        Self {
            emits_events: false,
            audience: Audience::All,
            is_catch_up: false,
            rewrites: false,
            end: End::Commit,
            locking: Locking::Everyone,
            stream: None,
            is_live: false,
            needs_journal: false,
            erasure_secret,
            app_secrets,
            stop_words,
        }
    }

    pub fn with_events(self) -> Self {
        Self { emits_events: true, ..self }
    }

    pub fn dry_run_if(self, is_dry_run: bool) -> Self {
        Self { end: if is_dry_run { End::RollBack } else { End::Commit }, ..self }
    }
}
