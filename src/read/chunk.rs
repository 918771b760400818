//! A chunk of whole records in any format, and one way to look at them.

use std::cell::Cell;
use std::ops::Range;
use std::sync::Arc;

use super::{csv, jsonl, packed, rejects};
use crate::Result;
use crate::data::{Arena, Value};

/// Where chunks come from.
pub(super) trait Feed: Send {
    /// Fills `chunk` with about `bytes` bytes of whole records. False at the end, and ever after.
    fn read(&mut self, chunk: &mut Chunk, bytes: usize) -> Result<bool>;

    /// The share that has been read, if it is known.
    fn progress(&self) -> Option<f64> {
        None
    }
}

/// Whole records of one file or query, not yet decoded.
#[derive(Default)]
pub(crate) struct Chunk {
    pub(super) bytes: Vec<u8>,
    pub(super) layout: Arc<Layout>,
    pub(super) file: Arc<str>,
    /// The line on which `bytes` starts, if they are text.
    pub(super) line: u64,
    /// The line after the last.
    pub(super) end_line: u64,
    pub(super) marks: csv::Marks,
    /// The records that count, if not all do.
    pub(super) window: Option<Range<usize>>,
}

/// How a chunk's bytes are to be understood.
#[derive(Default)]
pub(super) enum Layout {
    Csv(csv::Layout),
    Rejects(rejects::Layout),
    Jsonl(jsonl::Layout),
    #[default]
    Packed,
}

impl Chunk {
    /// Drops what is outside the window from a list of all the chunk's records.
    pub(super) fn windowed<'a, T>(&self, records: &'a [T]) -> &'a [T] {
        self.window.clone().map_or(records, |window| &records[window])
    }
}

/// Where a record came from.
#[derive(Clone, Copy)]
pub(super) struct Origin<'a> {
    pub file: &'a str,
    /// Whether `number` counts lines of text, or else rows.
    pub is_line: bool,
    pub number: u64,
}

impl std::fmt::Display for Origin<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}, {} {}", self.file, if self.is_line { "line" } else { "row" }, self.number)
    }
}

/// The records of a chunk, with their values as they came.
pub(super) enum Records<'a> {
    Csv(csv::Records<'a>),
    Rejects(rejects::Records<'a>),
    Jsonl(jsonl::Records<'a>),
    Packed(packed::Records<'a>),
}

impl<'a> Records<'a> {
    pub fn new(chunk: &'a Chunk, arena: &'a Arena) -> Self {
        match &*chunk.layout {
            Layout::Csv(layout) => Self::Csv(csv::Records::new(chunk, layout, arena)),
            Layout::Rejects(layout) => Self::Rejects(rejects::Records::new(chunk, layout, arena)),
            Layout::Jsonl(layout) => Self::Jsonl(jsonl::Records::new(chunk, layout, arena)),
            Layout::Packed => Self::Packed(packed::Records::new(chunk, arena)),
        }
    }

    pub fn len(&self) -> usize {
        match self {
            Self::Csv(records) => records.len(),
            Self::Rejects(records) => records.csv.len(),
            Self::Jsonl(records) => records.len(),
            Self::Packed(records) => records.len(),
        }
    }

    /// Replaces `cells` with a value for each column. An error means that the record is broken.
    pub fn cells(&self, index: usize, cells: &mut Vec<Value<'a>>) -> Result<()> {
        cells.clear();
        match self {
            Self::Csv(records) => records.cells(index, cells),
            Self::Rejects(records) => records.cells(index, cells),
            Self::Jsonl(records) => records.cells(index, cells),
            Self::Packed(records) => records.cells(index, cells),
        }
    }

    /// The bytes of a broken record.
    pub fn raw(&self, index: usize) -> &'a [u8] {
        match self {
            Self::Csv(records) => records.raw(index),
            Self::Rejects(records) => records.raw(index),
            Self::Jsonl(records) => records.raw(index),
            Self::Packed(records) => records.raw(index),
        }
    }

    pub fn origin(&self, index: usize) -> Origin<'a> {
        match self {
            Self::Csv(records) => records.origin(index),
            Self::Rejects(records) => records.csv.origin(index),
            Self::Jsonl(records) => records.origin(index),
            Self::Packed(records) => records.origin(index),
        }
    }
}

/// Finds the line of a byte of a chunk. Asked in order, it passes over the chunk once.
pub(super) struct Lines<'a> {
    chunk: &'a Chunk,
    /// An offset, and its line.
    last: Cell<(usize, u64)>,
}

impl<'a> Lines<'a> {
    pub fn new(chunk: &'a Chunk) -> Self {
        Self { chunk, last: Cell::new((0, chunk.line)) }
    }

    /// Where record `index` of `count` is, which starts at `offset`.
    pub fn origin(&self, index: usize, count: usize, offset: usize) -> Origin<'a> {
        let Chunk { file, line, end_line, .. } = self.chunk;
        // With as many records as lines, each record is one line.
        if line + count as u64 == *end_line {
            return Origin { file, is_line: true, number: line + index as u64 };
        }
        let (from, line) = if self.last.get().0 <= offset { self.last.get() } else { (0, self.chunk.line) };
        let number = line + count_lines(&self.chunk.bytes[from..offset]);
        self.last.set((offset, number));
        Origin { file, is_line: true, number }
    }
}

/// The number of line ends, each LF, CRLF or CR.
pub(super) fn count_lines(bytes: &[u8]) -> u64 {
    let count = |byte| memchr::memchr_iter(byte, bytes).count();
    let (feeds, returns) = (count(b'\n'), count(b'\r'));
    if returns == 0 {
        return feeds as u64;
    }
    // Summed in bytes, a stretch at a time, so that the compiler uses wide instructions.
    let pairs = bytes.chunks(128).zip(bytes[1..].chunks(128)).map(|(firsts, seconds)| {
        let pairs = firsts.iter().zip(seconds).map(|(&a, &b)| u8::from((a == b'\r') & (b == b'\n')));
        usize::from(pairs.sum::<u8>())
    });
    (feeds + returns - pairs.sum::<usize>()) as u64
}
