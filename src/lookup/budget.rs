//! The job's `memory`, shared by all caches on all threads.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub struct Budget {
    total: usize,
    free: AtomicUsize,
}

impl Budget {
    pub fn new(bytes: u64) -> Self {
        let total = bytes.try_into().unwrap_or(usize::MAX);
        Self { total, free: AtomicUsize::new(total) }
    }

    pub fn take(&self, bytes: usize) -> bool {
        self.take_leaving(bytes, 0)
    }

    /// Takes for a cache that can do without, and so leaves room for a table that is loaded later.
    pub fn take_spare(&self, bytes: usize) -> bool {
        self.take_leaving(bytes, self.total / 4)
    }

    fn take_leaving(&self, bytes: usize, reserve: usize) -> bool {
        let after = |free: usize| free.checked_sub(bytes).filter(|left| *left >= reserve);
        self.free.try_update(Relaxed, Relaxed, after).is_ok()
    }

    pub fn give_back(&self, bytes: usize) {
        self.free.fetch_add(bytes, Relaxed);
    }
}
