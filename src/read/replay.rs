//! A source read for a second time, from a temporary file. A pipe or a changing file gives the same rows.

use super::Reader;
use super::chunk::{Chunk, Feed};
use super::spool::Spool;
use crate::{Error, Result};

/// The chunks so far, with their bulk on disk.
#[derive(Default)]
pub(crate) struct Recording {
    spool: Spool,
    chunks: Vec<Chunk>,
    /// What ended the reading, after the last chunk.
    pub failure: Option<Error>,
}

impl Recording {
    pub fn push(&mut self, chunk: &Chunk) -> Result<()> {
        self.spool.push(&chunk.bytes)?;
        self.spool.push(
            chunk.marks.ends.iter().map(|word| word.to_ne_bytes()).collect::<Vec<_>>().as_flattened(),
        )?;
        let mut kept = Chunk {
            layout: chunk.layout.clone(),
            file: chunk.file.clone(),
            line: chunk.line,
            end_line: chunk.end_line,
            window: chunk.window.clone(),
            ..Chunk::default()
        };
        kept.marks.unclosed.clone_from(&chunk.marks.unclosed);
        self.chunks.push(kept);
        Ok(())
    }

    pub fn replay(mut self) -> Reader {
        let mut bulk = self.spool.take();
        let mut next = move || bulk.next().expect("each chunk has two batches");
        let chunks = self.chunks.into_iter().map(move |mut chunk| {
            chunk.bytes = next()?;
            chunk.marks.ends = next()?.as_chunks().0.iter().copied().map(u64::from_ne_bytes).collect();
            Ok(chunk)
        });
        let feed = Box::new(Replay(chunks.chain(self.failure.map(Err))));
        Reader::new(feed, 0, None)
    }
}

struct Replay<I>(I);

impl<I: Iterator<Item = Result<Chunk>> + Send> Feed for Replay<I> {
    fn read(&mut self, chunk: &mut Chunk, _bytes: usize) -> Result<bool> {
        Ok(self.0.next().transpose()?.map(|next| *chunk = next).is_some())
    }
}
