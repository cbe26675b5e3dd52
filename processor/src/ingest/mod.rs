//! Items in, one transaction out. It knows neither NATS nor HTTP: live traffic, replay, dead-letter
//! retry, the import and the API all come through here. Start reading at `apply.rs`.

mod apply;
mod batch;
pub mod crm;
mod events;
mod isolate;
mod outcome;
mod people;
pub mod screen;

use bytes::Bytes;
use secrecy::SecretString;

pub use self::apply::apply;
pub use self::isolate::ingest;
pub use self::outcome::Outcome;
use crate::domain::item::Item;
use crate::domain::time::Time;
use crate::store::End;
use crate::whatsapp;

pub struct Webhook {
    pub stream_seq: Option<i64>,
    pub received_at: Time,
    pub body: Bytes,
    pub items: Vec<Item>,
}

#[derive(Clone)]
pub struct Mode {
    pub emits_events: bool,
    /// Also re-derive what was parsed from items that are already stored.
    pub rewrites: bool,
    pub end: End,
    /// The stream whose progress to record. Set for live traffic only.
    pub live_stream: Option<String>,
    pub erasure_secret: Option<SecretString>,
}

impl Webhook {
    pub fn parse(body: Bytes, stream_seq: Option<i64>, received_at: Time) -> Self {
        let mut items = whatsapp::parse(&body, received_at);
        items.iter_mut().for_each(|item| item.stream_seq = stream_seq);
        items.shrink_to_fit();
        Self { stream_seq, received_at, body, items }
    }
}

impl Mode {
    /// Adds what is missing, and tells nobody.
    pub fn quiet(erasure_secret: Option<SecretString>) -> Self {
        Self { emits_events: false, rewrites: false, end: End::Commit, live_stream: None, erasure_secret }
    }

    pub fn with_events(self) -> Self {
        Self { emits_events: true, ..self }
    }

    pub fn dry_run_if(self, is_dry_run: bool) -> Self {
        Self { end: if is_dry_run { End::RollBack } else { End::Commit }, ..self }
    }
}
