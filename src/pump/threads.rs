//! Starting threads: with a stack for deeply nested scripts, and each on a processor of its own.

use std::sync::atomic::AtomicUsize;
#[cfg(target_os = "linux")]
use std::sync::atomic::Ordering::Relaxed;
use std::thread::{Builder, Scope};

use crate::{Error, Result};

/// Room for the interpreter's deepest calls. Only what is touched takes memory.
pub(crate) const STACK_SIZE: usize = 256 << 20;

/// Runs `work` with the stack that parsing and interpreting a deeply nested script need.
pub(crate) fn with_large_stack<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    std::thread::scope(|scope| {
        let thread = Builder::new().stack_size(STACK_SIZE).spawn_scoped(scope, work);
        let thread = thread.map_err(|cause| Error::failure(format!("cannot start a thread: {cause}")))?;
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

/// Starts a worker beside the calling thread. If that fails, the run is only slower.
pub(super) fn spawn_worker<'s>(scope: &'s Scope<'s, '_>, work: impl FnOnce() + Send + 's) {
    let _ = Builder::new().stack_size(STACK_SIZE).spawn_scoped(scope, work);
    std::thread::yield_now();
}

/// The processor that each worker was last seen on. On an idle virtual machine, Linux may keep threads
/// that wake each other on one processor, for longer than a run takes.
pub(crate) struct Seats(Vec<AtomicUsize>);

impl Seats {
    pub(super) fn new(workers: usize) -> Self {
        let seats = Self((0..workers).map(|_| AtomicUsize::new(usize::MAX)).collect());
        seats.spread(0);
        seats
    }

    /// Moves the calling worker off a processor that it shares, if one is free. It stays free to move again.
    #[cfg(target_os = "linux")]
    pub(super) fn spread(&self, worker: usize) {
        use rustix::thread::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};
        let is_taken =
            |cpu| self.0.iter().enumerate().any(|(other, seat)| other != worker && seat.load(Relaxed) == cpu);
        let mut here = sched_getcpu();
        if is_taken(here)
            && let Ok(allowed) = sched_getaffinity(None)
            && let Some(free) = (0..CpuSet::MAX_CPU).find(|cpu| allowed.is_set(*cpu) && !is_taken(*cpu))
        {
            let mut target = CpuSet::new();
            target.set(free);
            self.0[worker].store(free, Relaxed);
            let _ = sched_setaffinity(None, &target).and_then(|()| sched_setaffinity(None, &allowed));
            here = free;
        }
        self.0[worker].store(here, Relaxed);
    }

    #[cfg(not(target_os = "linux"))]
    pub(super) fn spread(&self, _worker: usize) {}
}
