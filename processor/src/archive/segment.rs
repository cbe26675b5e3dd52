//! One file of the archive: gzipped JSON Lines, a header and then a line for each webhook. `docs/archive.md`
//! documents the format, so add members but never change one.

use std::io::{BufRead, BufReader, BufWriter, Write};

use anyhow::Context;
use base64::prelude::{BASE64_STANDARD, Engine};
use bustia_whatsapp::Webhook;
use bytes::Bytes;
use chrono::{DateTime, Utc};
use flate2::Compression;
use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;
use serde::{Deserialize, Serialize};

const FORMAT: &str = "bustia-archive";
const VERSION: u32 = 1;

/// Of bodies. A segment is read and written whole, so this bounds the memory that either takes.
pub const FULL_BYTES: usize = 4 * 1024 * 1024;

#[derive(Clone, Debug, PartialEq)]
pub struct Segment {
    /// The stream whose sequences these are.
    pub stream: String,
    pub entries: Vec<Entry>,
}

#[derive(Deserialize, Serialize)]
struct Header {
    format: String,
    version: u32,
    stream: String,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Entry {
    pub seq: i64,
    pub received_at: DateTime<Utc>,
    #[serde(skip_serializing_if = "Option::is_none")]
    signature: Option<String>,
    /// None once all that it held is erased. The line stays, so that a rebuild does not take it for lost.
    #[serde(flatten)]
    body: Option<Body>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    redacted: bool,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
enum Body {
    #[serde(rename = "body")]
    Text(String),
    /// For bytes that are not UTF-8.
    #[serde(rename = "body_base64")]
    Encoded(String),
}

impl Entry {
    pub fn of(webhook: &Webhook) -> Self {
        let body = match str::from_utf8(&webhook.body) {
            Ok(text) => Body::Text(text.to_owned()),
            Err(_) => Body::Encoded(BASE64_STANDARD.encode(&webhook.body)),
        };
        Self {
            seq: webhook.stream_seq.unwrap_or_default(),
            received_at: webhook.received_at,
            signature: webhook.signature.clone(),
            body: Some(body),
            redacted: false,
        }
    }

    /// Puts what is left after an erasure in the place of the body. Meta's signature no longer fits that.
    pub fn redact(&mut self, rest: Option<String>) {
        (self.body, self.signature, self.redacted) = (rest.map(Body::Text), None, true);
    }

    pub fn body_len(&self) -> usize {
        self.body.as_ref().map_or(0, |(Body::Text(text) | Body::Encoded(text))| text.len())
    }

    pub fn to_webhook(&self) -> anyhow::Result<Webhook> {
        let body = match &self.body {
            Some(Body::Text(text)) => Bytes::from(text.clone()),
            Some(Body::Encoded(text)) => BASE64_STANDARD.decode(text)?.into(),
            None => Bytes::from_static(br#"{"entry":[]}"#),
        };
        let webhook = Webhook::parse(body, Some(self.seq), self.received_at);
        Ok(Webhook { signature: self.signature.clone(), ..webhook })
    }
}

impl Segment {
    pub fn body_bytes(&self) -> usize {
        self.entries.iter().map(Entry::body_len).sum()
    }

    pub(super) fn encode(&self) -> anyhow::Result<Vec<u8>> {
        let mut lines = BufWriter::new(GzEncoder::new(Vec::new(), Compression::new(2)));
        let header = Header { format: FORMAT.into(), version: VERSION, stream: self.stream.clone() };
        serde_json::to_writer(&mut lines, &header)?;
        for entry in &self.entries {
            lines.write_all(b"\n")?;
            serde_json::to_writer(&mut lines, entry)?;
        }
        lines.write_all(b"\n")?;
        Ok(lines.into_inner()?.finish()?)
    }

    /// Gzip ends in a checksum and a length, so a file that was cut short or altered fails here.
    pub(super) fn decode(file: &[u8]) -> anyhow::Result<Self> {
        let mut lines = BufReader::new(MultiGzDecoder::new(file)).lines();
        let header: Header = serde_json::from_str(&lines.next().context("it is empty")??)?;
        anyhow::ensure!(
            header.format == FORMAT && header.version == VERSION,
            "it is not version {VERSION} of the format"
        );
        let entries = lines.map(|line| Ok(serde_json::from_str(&line?)?)).collect::<anyhow::Result<_>>()?;
        Ok(Self { stream: header.stream, entries })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn segment(bodies: &[&'static [u8]]) -> Segment {
        let entry = |body: &&'static [u8]| {
            let webhook = Webhook::parse(Bytes::from_static(body), Some(7), DateTime::UNIX_EPOCH);
            Entry::of(&Webhook { signature: Some("sha256=00".into()), ..webhook })
        };
        Segment { stream: "one".into(), entries: bodies.iter().map(entry).collect() }
    }

    #[test]
    fn any_bytes_come_back_as_they_were() {
        let bodies: [&[u8]; 3] = [b"{ \"entry\":\r\n[] }", b"\xff\x00", b""];
        let read = Segment::decode(&segment(&bodies).encode().unwrap()).unwrap();
        let read: Vec<_> = read.entries.iter().map(|entry| entry.to_webhook().unwrap().body).collect();
        assert_eq!(read, bodies);
    }

    #[test]
    fn the_members_of_version_one_keep_their_names() {
        let mut entries = segment(&[b"{}", b"\xff", b"{}"]).entries;
        entries[2].redact(None);
        let time = r#"{"seq":7,"received_at":"1970-01-01T00:00:00Z","#;
        let lines = [
            r#""signature":"sha256=00","body":"{}"}"#,
            r#""signature":"sha256=00","body_base64":"/w=="}"#,
            r#""redacted":true}"#,
        ];
        for (entry, rest) in entries.iter().zip(lines) {
            assert_eq!(serde_json::to_string(entry).unwrap(), [time, rest].concat());
            assert_eq!(serde_json::from_str::<Entry>(&[time, rest].concat()).unwrap(), *entry);
        }
    }

    #[test]
    fn a_file_that_is_cut_anywhere_is_refused() {
        let file = segment(&[b"{}"]).encode().unwrap();
        assert!((0..file.len()).all(|length| Segment::decode(&file[..length]).is_err()));
    }
}
