//! Sources. One thread at a time cuts the next chunk; any thread decodes one into rows.

use std::path::PathBuf;

use crate::data::{Arena, Column, Value};
use crate::job::{Job, Key, SourceSpec};
use crate::sqlite::Databases;
use crate::{Error, Result};

/// What the rest of the job asks of a source.
#[derive(Debug, Default)]
pub(crate) struct Needs {
    /// The column names that the script spells out. They help to find the header and its spellings.
    pub names: Vec<String>,
    /// False when only the columns are wanted, as in `check`.
    pub rows: bool,
}

/// A source whose columns are known and whose rows have not been read.
pub(crate) struct Source {}

impl Source {
    /// Opens `spec`, which stands at `key` in the job. A database that the job also writes is read as it is now.
    pub fn open(
        job: &Job,
        key: Key,
        spec: &SourceSpec,
        needs: &Needs,
        databases: &Databases,
    ) -> Result<Self> {
        todo!()
    }

    /// The columns as the header names them. A name may occur twice.
    pub fn columns(&self) -> &[Column] {
        todo!()
    }

    /// The column that `name` means in a script or job; a mistake if there is none or several.
    pub fn position(&self, name: &str) -> Result<usize> {
        todo!()
    }

    /// The files that are read, which no output may replace.
    pub fn files(&self) -> Vec<PathBuf> {
        todo!()
    }

    pub fn estimated_rows(&self) -> Option<u64> {
        todo!()
    }

    /// Starts reading. Decoded rows hold just the columns in `used` (ascending positions), in that
    /// order; declared types are checked in all columns. Chunks are about `chunk_bytes` long.
    pub fn start(self, used: &[usize], chunk_bytes: usize) -> Result<(Reader, Decoder)> {
        todo!()
    }
}

/// The part of reading that must happen in order. It is `Send`.
pub(crate) struct Reader {}

impl Reader {
    /// Fills `chunk` with the next whole records, reusing its memory. False at the end.
    pub fn read(&mut self, chunk: &mut Chunk) -> Result<bool> {
        todo!()
    }

    /// How much of the source has been read, from 0 to 1, if its size is known.
    pub fn progress(&self) -> Option<f64> {
        todo!()
    }
}

#[derive(Default)]
pub(crate) struct Chunk {}

/// The part of reading that runs on all threads. It is `Sync`.
pub(crate) struct Decoder {}

impl Decoder {
    pub fn decode<'a>(&'a self, chunk: &'a Chunk, arena: &'a Arena) -> Rows<'a> {
        todo!()
    }

    /// The first line of a reject file.
    pub fn reject_header(&self) -> Vec<u8> {
        todo!()
    }
}

/// The decoded records of a chunk.
pub(crate) struct Rows<'a> {
    values: &'a [Value<'a>],
}

impl<'a> Rows<'a> {
    /// The number of records, bad ones included.
    pub fn len(&self) -> usize {
        todo!()
    }

    /// A record's used columns, or why it is bad: a row error, or a failure that ends the run there.
    #[inline]
    pub fn get(&self, index: usize) -> Result<&[Value<'a>], &Error> {
        todo!()
    }

    /// The name of the file, or table, that the chunk is from.
    pub fn file(&self) -> &str {
        todo!()
    }

    /// Where a record is, for messages: `orders.csv, line 12`.
    pub fn origin(&self, index: usize) -> String {
        todo!()
    }

    /// Appends a record as it came, with its place and `reason`, as a line of a reject file.
    pub fn write_reject(&self, index: usize, reason: &str, out: &mut Vec<u8>) {
        todo!()
    }
}
