//! A lock that threads get in the order of their tickets.

use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crate::sync::lock;

const CLOSED: u64 = u64::MAX;

/// Most waits are shorter than waking a sleeping thread takes.
const BUSY_WAIT: Duration = Duration::from_micros(300);

pub(crate) struct Turnstile<T> {
    value: Mutex<T>,
    serving: AtomicU64,
    /// How many threads sleep on `changed`.
    sleepers: Mutex<usize>,
    changed: Condvar,
}

/// Dropping it lets the next ticket in.
pub(super) struct Turn<'t, T> {
    value: Option<MutexGuard<'t, T>>,
    turnstile: &'t Turnstile<T>,
}

impl<T> Turnstile<T> {
    pub(super) fn new(value: T) -> Self {
        Self {
            value: Mutex::new(value),
            serving: AtomicU64::new(0),
            sleepers: Mutex::new(0),
            changed: Condvar::new(),
        }
    }

    /// Waits until all lower tickets have had their turn. `None` once the turnstile is closed.
    pub(super) fn enter(&self, ticket: u64) -> Option<Turn<'_, T>> {
        let must_wait = || self.serving.load(Ordering::Acquire) < ticket;
        let since = Instant::now();
        while must_wait() && since.elapsed() < BUSY_WAIT {
            std::thread::yield_now();
        }
        if must_wait() {
            let mut sleepers = lock(&self.sleepers);
            *sleepers += 1;
            *self.changed.wait_while(sleepers, |_| must_wait()).unwrap_or_else(PoisonError::into_inner) -= 1;
        }
        (!self.is_closed()).then(|| Turn { value: Some(lock(&self.value)), turnstile: self })
    }

    pub(super) fn close(&self) {
        self.serve(|_| CLOSED);
    }

    pub(super) fn is_closed(&self) -> bool {
        self.serving.load(Ordering::Acquire) == CLOSED
    }

    pub(super) fn into_inner(self) -> T {
        self.value.into_inner().unwrap_or_else(PoisonError::into_inner)
    }

    fn serve(&self, next: impl Fn(u64) -> u64) {
        let sleepers = lock(&self.sleepers);
        self.serving.store(next(self.serving.load(Ordering::Relaxed)), Ordering::Release);
        if *sleepers > 0 {
            self.changed.notify_all();
        }
    }
}

impl<T> Deref for Turn<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.value.as_ref().expect("held until the drop")
    }
}

impl<T> DerefMut for Turn<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        self.value.as_mut().expect("held until the drop")
    }
}

impl<T> Drop for Turn<'_, T> {
    fn drop(&mut self) {
        self.value = None;
        self.turnstile
            .serve(|serving| if std::thread::panicking() { CLOSED } else { serving.saturating_add(1) });
    }
}
