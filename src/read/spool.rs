//! Batches of bytes, kept in a nameless temporary file until they are read back in order.

use std::fs::File;
use std::io::{self, Read, Seek, Write};

use crate::{Error, Result};

pub(super) struct Spool {
    file: File,
    lengths: Vec<usize>,
}

fn failed(cause: io::Error) -> Error {
    Error::io("use a temporary file in", &std::env::temp_dir(), cause)
        .remedy("set TMPDIR to a folder with room")
}

impl Spool {
    pub fn new() -> Result<Self> {
        Ok(Self { file: tempfile::tempfile().map_err(failed)?, lengths: Vec::new() })
    }

    pub fn push(&mut self, batch: &[u8]) -> Result<()> {
        self.lengths.push(batch.len());
        self.file.write_all(batch).map_err(failed)
    }

    pub fn into_batches(mut self) -> Result<impl Iterator<Item = Result<Vec<u8>>> + Send> {
        self.file.rewind().map_err(failed)?;
        Ok(self.lengths.into_iter().map(move |length| {
            let mut batch = vec![0; length];
            self.file.read_exact(&mut batch).map_err(failed)?;
            Ok(batch)
        }))
    }
}
