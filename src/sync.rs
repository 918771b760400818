//! Locking that outlasts a panic.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// A thread that panics ends the run, so the others only need the lock to leave.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
