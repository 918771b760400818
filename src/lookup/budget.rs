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

    pub fn loan(&self) -> Loan<'_> {
        Loan { budget: self, bytes: 0 }
    }
}

/// Memory for a table that is being built. It goes back to the budget unless it is kept.
pub struct Loan<'b> {
    budget: &'b Budget,
    bytes: usize,
}

impl Loan<'_> {
    pub fn raise_to(&mut self, bytes: usize) -> bool {
        let more = bytes.saturating_sub(self.bytes);
        let is_granted = self.budget.take(more);
        self.bytes += if is_granted { more } else { 0 };
        is_granted
    }

    /// Gives the number of bytes, which now stay taken.
    pub fn keep(&mut self) -> usize {
        std::mem::take(&mut self.bytes)
    }
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        self.budget.free.fetch_add(self.bytes, Relaxed);
    }
}
