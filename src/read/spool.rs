//! Batches of bytes, kept in a nameless temporary file until they are read back.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use crate::{Error, Result};

#[derive(Default)]
pub(crate) struct Spool {
    /// Created by the first batch.
    file: Option<Arc<File>>,
    length: u64,
    batches: Vec<Range<u64>>,
}

fn failed(cause: io::Error) -> Error {
    Error::io("use a temporary file in", &std::env::temp_dir(), cause)
        .remedy("set TMPDIR to a folder with room")
}

impl Spool {
    pub fn push(&mut self, batch: &[u8]) -> Result<()> {
        let file = match &self.file {
            Some(file) => file,
            None => self.file.insert(Arc::new(tempfile::tempfile().map_err(failed)?)),
        };
        file.write_all_at(batch, self.length).map_err(failed)?;
        self.batches.push(self.length..self.length + batch.len() as u64);
        self.length += batch.len() as u64;
        Ok(())
    }

    /// The batches pushed since the last call, in order. A clone reads them again.
    pub fn take(&mut self) -> impl Iterator<Item = Result<Vec<u8>>> + Clone + Send + use<> {
        let file = self.file.clone();
        std::mem::take(&mut self.batches).into_iter().filter_map(move |range| {
            let mut batch = vec![0; (range.end - range.start) as usize];
            Some(file.as_ref()?.read_exact_at(&mut batch, range.start).map(|()| batch).map_err(failed))
        })
    }
}
