//! The file as records with their line numbers. It is read anew for each pass, so its size costs no memory.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{bail, ensure};
use csv::StringRecord;
use encoding_rs::{DecoderResult, Encoding};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::sheet;

const MAX_FILE_BYTES: u64 = 256 * 1024 * 1024;
/// No real row is this long, but the rest of a file after a stray quotation mark is.
const MAX_ROW_BYTES: u64 = 2 * 1024 * 1024;
const PIECE_BYTES: usize = 64 * 1024;
const ADVICE: &str = r#"save the file as "CSV UTF-8", or name its encoding, as in --encoding windows-1252"#;

/// A file that is text throughout.
pub struct Text {
    path: PathBuf,
    encoding: &'static Encoding,
}

impl Text {
    /// A byte order mark overrides `encoding`.
    pub fn open(path: &Path, encoding: &'static Encoding) -> anyhow::Result<Self> {
        let about = std::fs::metadata(path)?;
        ensure!(
            about.is_file(),
            "it is read more than once, so it must be a file, and not a pipe or a folder"
        );
        ensure!(about.len() <= MAX_FILE_BYTES, "the file is over 256 MiB; split it");
        let (mut file, mut decoder, mut lines) =
            (File::open(path)?, encoding.new_decoder(), Lines::default());
        // Room for the most that any encoding can make of a piece.
        let (mut bytes, mut text) = (vec![0; PIECE_BYTES], String::with_capacity(4 * PIECE_BYTES));
        loop {
            let length = file.read(&mut bytes)?;
            let piece = bytes.get(..length).unwrap_or_default();
            text.clear();
            let (result, _) = decoder.decode_to_string_without_replacement(piece, &mut text, length == 0);
            let before_nul = text.split('\0').next().unwrap_or_default();
            lines.count(before_nul.as_bytes());
            lines.starts.clear();
            if result != DecoderResult::InputEmpty {
                bail!("line {}: the text is not {}; {ADVICE}", lines.current(), decoder.encoding().name());
            }
            ensure!(
                before_nul.len() == text.len(),
                "line {}: there is a NUL character; remove it, or {ADVICE}",
                lines.current()
            );
            if length == 0 {
                return Ok(Self { path: path.to_owned(), encoding });
            }
        }
    }

    /// Enough of its start to hold the header.
    pub fn head(&self) -> io::Result<String> {
        let mut bytes = Vec::new();
        self.decoded()?.take(MAX_ROW_BYTES).read_to_end(&mut bytes)?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    pub fn records(
        &self,
        delimiter: u8,
    ) -> io::Result<impl Iterator<Item = anyhow::Result<(usize, StringRecord)>> + use<>> {
        let mut records =
            sheet::records(Counted { text: self.decoded()?, lines: Lines::default() }, delimiter);
        Ok(std::iter::from_fn(move || {
            let record = records.next()?;
            let end = records.reader().position().byte();
            let line = records.reader_mut().get_mut().lines.take_row(end);
            Some(record.map(|record| (line, record)).map_err(|error| anyhow::anyhow!("line {line}: {error}")))
        }))
    }

    fn decoded(&self) -> io::Result<impl Read + use<>> {
        let mut decoding = DecodeReaderBytesBuilder::new();
        Ok(decoding
            .encoding(Some(self.encoding))
            .bom_override(true)
            .strip_bom(true)
            .build(File::open(&self.path)?))
    }
}

/// The CSV reader's own line count misses bare CRs, and starts at the blank lines before a record.
#[derive(Default)]
struct Lines {
    bytes: u64,
    ended: usize,
    last: Option<u8>,
    /// The offset and the number of each line that is not blank, and that no row has taken yet.
    starts: VecDeque<(u64, usize)>,
}

impl Lines {
    fn count(&mut self, text: &[u8]) {
        for &byte in text {
            match (self.last, byte) {
                (Some(b'\r'), b'\n') => {}
                (_, b'\r' | b'\n') => self.ended += 1,
                (None | Some(b'\r' | b'\n'), _) => self.starts.push_back((self.bytes, self.current())),
                _ => {}
            }
            (self.last, self.bytes) = (Some(byte), self.bytes + 1);
        }
    }

    fn current(&self) -> usize {
        self.ended + 1
    }

    /// The first line of the row that ends at this offset.
    fn take_row(&mut self, end: u64) -> usize {
        let first = self.starts.front().map_or(self.current(), |(_, line)| *line);
        self.starts.drain(..self.starts.partition_point(|(start, _)| *start < end));
        first
    }
}

struct Counted<R> {
    text: R,
    lines: Lines,
}

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.lines.starts.front().is_some_and(|(start, _)| self.lines.bytes - start > MAX_ROW_BYTES) {
            return Err(io::Error::other("a quotation mark is never closed, or the row is over 2 MiB"));
        }
        let length = self.text.read(buffer)?;
        self.lines.count(buffer.get(..length).unwrap_or_default());
        Ok(length)
    }
}
