//! Takes items, or only their content, out of a body.

use bustia_rules::erasure::Fate;
use bustia_rules::time::Time;

use crate::part::{self, Part};
use crate::{envelope, redaction, repair};

/// Each item gets an envelope of its own, so what is left can be larger than the whole was.
const PIECE_BYTES: usize = 1024 * 1024;

/// What is left of a body: an entry for each item.
pub struct Rest(Vec<String>);

/// `fate_at` is asked about each [`bustia_rules::item::Item::place`].
pub fn cut(body: &[u8], received_at: Time, fate_at: impl Fn(usize) -> Fate) -> Rest {
    let (mut entries, mut place) = (Vec::new(), 0);
    let walked = envelope::walk(&repair::repair(body), received_at, &mut |part| {
        entries.extend(match fate_at(place) {
            Fate::Kept => Some(part.as_entry()),
            Fate::Redacted(at) => part.json().ok().map(|message| {
                Part { raw: &redaction::stub_of(&message, at).to_string(), ..part }.as_entry()
            }),
            Fate::Erased | Fate::Expired => None,
        });
        place += 1;
    });
    Rest(walked.map(|()| entries).unwrap_or_default())
}

impl Rest {
    /// None if nothing is left.
    pub fn whole(&self) -> Option<String> {
        (!self.0.is_empty()).then(|| part::webhook_of(&self.0))
    }

    /// Bodies that are small enough for the stream.
    pub fn pieces(&self) -> Vec<String> {
        let mut bytes = 0;
        let fits = |before: &String, next: &String| {
            bytes += before.len();
            let fits = bytes + next.len() <= PIECE_BYTES;
            bytes *= usize::from(fits);
            fits
        };
        self.0.chunk_by(fits).map(part::webhook_of).collect()
    }
}
