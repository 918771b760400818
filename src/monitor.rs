//! A handle on a running job, for another thread: its progress, and a way to cancel it.

use std::sync::atomic::{AtomicU8, Ordering};
use std::sync::{Arc, Mutex};

use crate::sync::lock;
use crate::{Error, Result, RowCounts};

const RUNNING: u8 = 0;
const CANCELLED: u8 = 1;
const PUBLISHING: u8 = 2;

/// Clones share one run.
#[derive(Debug, Clone, Default)]
pub struct Monitor(Arc<Shared>);

#[derive(Debug, Default)]
struct Shared {
    stage: AtomicU8,
    progress: Mutex<Progress>,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Progress {
    pub rows: RowCounts,
    /// How much of the source has been read, from 0 to 1, if its size is known.
    pub fraction: Option<f64>,
}

impl Monitor {
    pub fn progress(&self) -> Progress {
        *lock(&self.0.progress)
    }

    /// Makes the run fail, with its outputs as they were. False if it is already publishing them.
    pub fn cancel(&self) -> bool {
        self.advance(RUNNING, CANCELLED) != PUBLISHING
    }

    pub(crate) fn update(&self, change: impl FnOnce(&mut Progress)) {
        change(&mut lock(&self.0.progress));
    }

    #[inline]
    pub(crate) fn is_cancelled(&self) -> bool {
        self.0.stage.load(Ordering::Relaxed) == CANCELLED
    }

    #[inline]
    pub(crate) fn check(&self) -> Result<()> {
        if self.is_cancelled() { Err(Self::interruption()) } else { Ok(()) }
    }

    /// Runs `publish`, which a `cancel` can no longer stop.
    pub(crate) fn publishing(&self, publish: impl FnOnce() -> Result<()>) -> Result<()> {
        self.advance(RUNNING, PUBLISHING);
        self.check()?;
        let published = publish();
        self.advance(PUBLISHING, RUNNING);
        published
    }

    /// The error of a run that was cancelled.
    pub fn interruption() -> Error {
        Error::failure("interrupted: the outputs are as they were, or at the last commit")
    }

    fn advance(&self, from: u8, to: u8) -> u8 {
        self.0
            .stage
            .compare_exchange(from, to, Ordering::SeqCst, Ordering::SeqCst)
            .unwrap_or_else(|stage| stage)
    }
}
