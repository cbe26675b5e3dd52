//! What each segment holds, and how far the stream has been copied. It can be made again from the segments.

use bustia_rules::sequences::Sequences;
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::segment::Segment;

#[derive(Clone, Default, Deserialize, Serialize)]
pub struct Index {
    pub position: Position,
    /// The highest number that a segment has had.
    pub last_number: i64,
    /// By number, which is the order of receipt.
    pub segments: Vec<Listing>,
}

#[derive(Clone, Default, PartialEq, Deserialize, Serialize)]
pub struct Position {
    pub stream: String,
    /// Everything before this is copied.
    pub next_seq: i64,
    /// The last webhook that was copied, and when it was received. It shows a stream that went back.
    pub last: Option<(i64, DateTime<Utc>)>,
}

#[derive(Clone, Default, Deserialize, Serialize)]
pub struct Listing {
    pub number: i64,
    pub stream: String,
    pub sequences: Sequences,
    /// The stream later went back to this sequence, and used it and those after it for other webhooks.
    pub reused_from: Option<i64>,
    pub first_at: DateTime<Utc>,
    pub last_at: DateTime<Utc>,
    pub webhooks: usize,
    pub body_bytes: usize,
    pub file_bytes: u64,
}

/// Part of history, within which a sequence names one webhook for ever.
#[derive(Clone)]
pub struct Stretch {
    /// The name under which a database records its progress through these.
    pub stream: String,
    pub sequences: Sequences,
}

impl Listing {
    pub fn file_name(&self) -> String {
        format!("{:09}.jsonl.gz", self.number)
    }

    /// For a segment that should exist, and of which nothing else is known.
    pub fn unknown(number: i64) -> Self {
        Self { number, last_at: Utc::now(), ..Self::default() }
    }

    pub fn stretches(&self) -> impl Iterator<Item = Stretch> + use<> {
        let Sequences { start, end } = self.sequences;
        let cut = self.reused_from.unwrap_or(end).clamp(start, end);
        let forgotten_by_the_stream = format!("{} in segment {}", self.stream, self.number);
        [
            Stretch { stream: self.stream.clone(), sequences: start..cut },
            Stretch { stream: forgotten_by_the_stream, sequences: cut..end },
        ]
        .into_iter()
        .filter(|stretch| !stretch.sequences.is_empty())
    }
}

impl Index {
    pub fn find(&self, number: i64) -> Option<&Listing> {
        self.segments.iter().find(|listing| listing.number == number)
    }

    /// Adds the segment, or says what it now holds.
    pub fn describe(&mut self, number: i64, segment: &Segment, file_bytes: u64) {
        let ends = segment.entries.first().zip(segment.entries.last());
        let listing = Listing {
            number,
            stream: segment.stream.clone(),
            sequences: ends.map_or(0..0, |(first, last)| first.seq..last.seq + 1),
            reused_from: self.find(number).and_then(|known| known.reused_from),
            first_at: ends.map(|(first, _)| first.received_at).unwrap_or_default(),
            last_at: ends.map(|(_, last)| last.received_at).unwrap_or_default(),
            webhooks: segment.entries.len(),
            body_bytes: segment.body_bytes(),
            file_bytes,
        };
        self.put(listing);
    }

    pub fn put(&mut self, listing: Listing) {
        self.last_number = self.last_number.max(listing.number);
        self.segments.retain(|other| other.number != listing.number);
        let place = self.segments.partition_point(|other| other.number < listing.number);
        self.segments.insert(place, listing);
    }

    /// Copying goes on from here. What was already copied from here on keeps its place, under another name.
    pub fn go_on_from(&mut self, stream: &str, next_seq: i64) {
        for listing in &mut self.segments {
            if listing.stream == stream && listing.sequences.end > next_seq {
                listing.reused_from = Some(listing.reused_from.map_or(next_seq, |from| from.min(next_seq)));
            }
        }
        self.position = Position { stream: stream.to_owned(), next_seq, last: None };
    }

    /// Notes that all up to the segment's end is copied.
    pub fn advance_past(&mut self, segment: &Segment) {
        if let Some(last) = segment.entries.last() {
            self.position.next_seq = last.seq + 1;
            self.position.last = Some((last.seq, last.received_at));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sequences_that_the_stream_used_twice_are_told_apart() {
        let mut index = Index::default();
        for (number, sequences) in [(1, 1..10), (2, 10..20), (3, 20..30)] {
            index.put(Listing { number, stream: "s".into(), sequences, ..Listing::default() });
        }
        index.go_on_from("s", 15);
        index.go_on_from("other", 1);
        let stretches = index.segments.iter().flat_map(Listing::stretches);
        let named: Vec<_> = stretches.map(|one| format!("{} {:?}", one.stream, one.sequences)).collect();
        assert_eq!(named, ["s 1..10", "s 10..15", "s in segment 2 15..20", "s in segment 3 20..30"]);
    }
}
