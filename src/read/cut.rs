//! Cuts a stream of text into chunks of whole records.

use std::io::{ErrorKind, Read};
use std::path::Path;
use std::sync::Arc;

use bytesize::ByteSize;

use super::chunk::{Chunk, Feed, Layout, count_lines};
use super::header;
use super::stream::Stream;
use crate::{Error, Result};

pub(super) struct Cutter {
    /// `None` once it has ended.
    stream: Option<Stream>,
    /// Bytes that were taken from the stream and are in no chunk yet.
    pending: Vec<u8>,
    /// The line on which `pending` starts.
    line: u64,
    file: Arc<str>,
    record_size: usize,
    pub layout: Arc<Layout>,
}

#[derive(PartialEq)]
enum Cut {
    Records,
    End,
    TooLong,
}

impl Cutter {
    pub fn new(stream: Stream, file: Arc<str>, record_size: ByteSize) -> Self {
        // Offsets within a chunk have 32 bits.
        let record_size = record_size.as_u64().min(1 << 31) as usize;
        Self { stream: Some(stream), pending: Vec::new(), line: 1, file, record_size, layout: Arc::default() }
    }

    /// The next `bytes` bytes or so of records under `layout`. They stay to be read again.
    pub fn peek(&mut self, layout: Layout, bytes: usize) -> Result<Chunk> {
        self.layout = Arc::new(layout);
        let (mut whole, mut part) = (Chunk::default(), Chunk::default());
        let line = self.line;
        while whole.bytes.len() < bytes / 2 && self.cut(&mut part, bytes)? == Cut::Records {
            whole.bytes.extend_from_slice(&part.bytes);
        }
        self.pending.splice(..0, whole.bytes.iter().copied());
        self.line = line;
        self.last_record_end(&mut whole, true);
        Ok(Chunk { line, file: self.file.clone(), layout: self.layout.clone(), ..whole })
    }

    /// Passes over `bytes` bytes that `peek` showed.
    pub fn skip(&mut self, bytes: usize) {
        let bytes = bytes
            + usize::from(self.pending[..bytes].ends_with(b"\r") && self.pending.get(bytes) == Some(&b'\n'));
        self.line += count_lines(&self.pending[..bytes]);
        self.pending.drain(..bytes);
    }

    /// Passes over all before `line`, whatever its quotes.
    pub fn skip_to(&mut self, line: u64) -> Result<()> {
        while self.line < line
            && let Some(end) = memchr::memchr2(b'\n', b'\r', &self.peek(Layout::default(), 256)?.bytes)
        {
            self.skip(end + 1);
        }
        Ok(())
    }

    /// Passes over blank lines for as long as a peek of `bytes` would show nothing else.
    pub fn skip_blank(&mut self, bytes: usize) -> Result<()> {
        loop {
            let start = self.peek(Layout::default(), bytes)?.bytes;
            if start.is_empty() || !start.trim_ascii_start().is_empty() {
                return Ok(());
            }
            self.skip(start.len());
        }
    }

    /// Extends the first `filled` bytes of `buffer` to `target`, or to the end of the input.
    fn fill(&mut self, buffer: &mut Vec<u8>, mut filled: usize, target: usize) -> Result<()> {
        buffer.resize(target, 0);
        let taken = self.pending.len().min(target - filled);
        buffer[filled..][..taken].copy_from_slice(&self.pending[..taken]);
        self.pending.drain(..taken);
        filled += taken;
        while filled < target
            && let Some(stream) = &mut self.stream
        {
            match stream.read(&mut buffer[filled..]) {
                Ok(0) => self.stream = None,
                Ok(length) => filled += length,
                Err(cause) if cause.kind() == ErrorKind::Interrupted => {}
                Err(cause) => return Err(Error::io("read", Path::new(&*self.file), cause)),
            }
        }
        buffer.truncate(filled);
        Ok(())
    }

    /// Where the last whole record of the chunk ends. With `at_end`, no more bytes follow.
    fn last_record_end(&self, chunk: &mut Chunk, at_end: bool) -> Option<usize> {
        // A CR and its LF stay together.
        let bytes = chunk.bytes.strip_suffix(b"\r").filter(|_| !at_end).unwrap_or(&chunk.bytes);
        match &*self.layout {
            Layout::Csv(csv) => chunk.marks.scan(bytes, csv.delimiter, at_end),
            Layout::Rejects(rejects) => chunk.marks.scan(bytes, rejects.csv.delimiter, at_end),
            Layout::Jsonl(_) | Layout::Packed => memchr::memrchr2(b'\n', b'\r', bytes).map(|at| at + 1),
        }
    }

    fn cut(&mut self, chunk: &mut Chunk, bytes: usize) -> Result<Cut> {
        // No chunk is longer than a record may be with its line end, so no other code checks the limit.
        let longest = self.record_size + 2;
        let (mut filled, mut target) = (0, bytes.clamp(1, longest));
        let end = loop {
            self.fill(&mut chunk.bytes, filled, target)?;
            filled = chunk.bytes.len();
            let at_end = filled < target;
            match chunk.bytes.last() {
                None => return Ok(Cut::End),
                Some(&last) if at_end && last != b'\n' => chunk.bytes.push(b'\n'),
                Some(_) => {}
            }
            match self.last_record_end(chunk, at_end) {
                Some(end) => break end,
                None if target < longest => target = longest.min(target * 2),
                None => {
                    self.pending.splice(..0, chunk.bytes.drain(..));
                    return Ok(Cut::TooLong);
                }
            }
        };
        self.pending.splice(..0, chunk.bytes.drain(end..));
        (chunk.line, chunk.file, chunk.layout) = (self.line, self.file.clone(), self.layout.clone());
        self.line += count_lines(&chunk.bytes);
        chunk.end_line = self.line;
        Ok(Cut::Records)
    }

    /// Why `peek` showed no record.
    pub fn no_records(&self) -> Error {
        if self.pending.len() > self.record_size {
            return self.too_long();
        }
        header::empty_file(&self.file)
    }

    fn too_long(&self) -> Error {
        let (file, line, limit) = (&self.file, self.line, ByteSize(self.record_size as u64));
        Error::failure(format!("{file}, line {line}: the record is longer than {limit}"))
            .remedy("look for a quote that is never closed, or raise `limits.record_size`")
    }
}

impl Feed for Cutter {
    fn read(&mut self, chunk: &mut Chunk, bytes: usize) -> Result<bool> {
        match self.cut(chunk, bytes)? {
            Cut::Records => Ok(true),
            Cut::End => Ok(false),
            Cut::TooLong => Err(self.too_long()),
        }
    }
}
