//! Takes a source's chunks in order, and keeps to its `first_row` and `last_row`.

use std::collections::VecDeque;
use std::ops::Range;

use super::chunk::{Chunk, Feed, Records};
use super::field::Survey;
use crate::Result;
use crate::data::Arena;
use crate::job::SourceSpec;

/// The records from `first_row` to `last_row`, counted from 0, if either is set.
pub(crate) fn window(spec: &SourceSpec) -> Option<Range<u64>> {
    (spec.first_row.is_some() || spec.last_row.is_some())
        .then(|| spec.first_row.unwrap_or(1) - 1..spec.last_row.unwrap_or(u64::MAX))
}

/// Which of a chunk's `count` records are in `window`, if `before` records precede the chunk.
pub(crate) fn within(window: &Range<u64>, before: u64, count: u64) -> Range<usize> {
    let [start, end] = [window.start, window.end].map(|at| at.saturating_sub(before).min(count) as usize);
    start.min(end)..end
}

/// The part of reading that must happen in order. It is `Send`.
pub(crate) struct Reader {
    feed: Box<dyn Feed>,
    chunk_bytes: usize,
    /// What was read to settle the spellings.
    ahead: VecDeque<Result<Chunk>>,
    window: Option<Range<u64>>,
    /// How many records have been cut. They are counted only for a window.
    records: u64,
}

impl Reader {
    pub(super) fn new(feed: Box<dyn Feed>, chunk_bytes: usize, window: Option<Range<u64>>) -> Self {
        Self { feed, chunk_bytes, ahead: VecDeque::new(), window, records: 0 }
    }

    /// Shows the first records to `survey`. They stay to be read.
    pub(super) fn look_ahead(&mut self, survey: &mut Survey) {
        let mut arena = Arena::new();
        while survey.wants_more() {
            let mut chunk = Chunk::default();
            match self.cut(&mut chunk) {
                Ok(true) => survey.add(&Records::new(&chunk, &arena)),
                Ok(false) => return,
                // A failure waits its turn, behind the rows before it.
                Err(error) => return self.ahead.push_back(Err(error)),
            }
            self.ahead.push_back(Ok(chunk));
            arena.reset();
        }
    }

    /// Fills `chunk` with the next whole records, reusing its memory. False at the end.
    pub fn read(&mut self, chunk: &mut Chunk) -> Result<bool> {
        let Some(ahead) = self.ahead.pop_front() else { return self.cut(chunk) };
        *chunk = ahead?;
        Ok(true)
    }

    fn cut(&mut self, chunk: &mut Chunk) -> Result<bool> {
        chunk.window = None;
        let Some(window) = &self.window else { return self.feed.read(chunk, self.chunk_bytes) };
        while self.records < window.end && self.feed.read(chunk, self.chunk_bytes)? {
            let (before, count) = (self.records, Records::new(chunk, &Arena::new()).len() as u64);
            self.records += count;
            if self.records > window.start {
                chunk.window = Some(within(window, before, count));
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// How much of the source has been read, from 0 to 1, if its size is known.
    pub fn progress(&self) -> Option<f64> {
        self.feed.progress()
    }
}
