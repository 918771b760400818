//! The source of a run: which records count, and how they are shared out.

use std::ops::Range;

use crate::plan::Plan;
use crate::read::{self, Decoder, Reader, Source};
use crate::{Options, Result};

/// Fewer rows do not repay starting a thread.
const ROWS_PER_THREAD: usize = 1024;

/// A source that has started, with the columns that the script reads.
pub(crate) struct Input {
    pub reader: Reader,
    pub decoder: Decoder,
    /// The records to run, counted from 0.
    pub window: Range<u64>,
    /// An estimate of their number.
    pub rows: Option<u64>,
}

impl Input {
    pub fn start(plan: &Plan, source: Source) -> Result<Self> {
        let (window, rows) = (window(plan, &source), source.estimated_rows());
        let (reader, decoder) = source.start(&plan.program.used_columns, chunk_size(plan, rows))?;
        Ok(Self { reader, decoder, window, rows })
    }

    /// A short source gets fewer threads than are allowed, unless the size of its chunks is dictated.
    pub(super) fn thread_count(&self, options: &Options) -> usize {
        let rows = self.rows.filter(|_| options.chunk_size.is_none());
        options.thread_count().min(rows.map_or(usize::MAX, |rows| 1 + rows as usize / ROWS_PER_THREAD))
    }
}

/// The records to run, counted from 0.
pub(crate) fn window(plan: &Plan, source: &Source) -> Range<u64> {
    let window = read::window(&plan.job.source).filter(|_| !source.is_rejects()).unwrap_or(0..u64::MAX);
    window.start + plan.position.read..window.end
}

/// Small enough to stay in the processor's cache, and to share a short source between the threads.
pub(crate) fn chunk_size(plan: &Plan, rows: Option<u64>) -> usize {
    let usual = if rows.is_some_and(|rows| rows < 200_000) { 32 << 10 } else { 256 << 10 };
    // Lookups that fetch a chunk's keys together want the opposite: few chunks, shared out evenly.
    let large = || {
        let bytes = plan.job.source.path.as_ref()?.metadata().ok()?.len() as usize;
        let chunks = bytes.div_ceil(1 << 20).next_multiple_of(plan.options.thread_count()).max(1);
        Some(bytes / chunks + 1024)
            .filter(|size| *size > usual && rows.is_some_and(|rows| plan.catalog.prefers_large_chunks(rows)))
    };
    plan.options.chunk_size.map_or_else(|| large().unwrap_or(usual), |size| size.get())
}
