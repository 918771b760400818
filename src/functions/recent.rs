//! A bounded cache of what is costly to make from its text: regular expressions and time zones.

use std::cell::RefCell;
use std::num::NonZeroUsize;

use lru::LruCache;

use crate::Result;

/// More than a script spells out, and still a bound when the texts come from the data.
const CAPACITY: NonZeroUsize = NonZeroUsize::new(256).unwrap();

/// Each thread has its own, so a hit takes no lock.
pub(super) struct Recent<T> {
    cache: RefCell<LruCache<String, T, foldhash::fast::RandomState>>,
    make: fn(&str) -> Result<T>,
}

impl<T> Recent<T> {
    pub fn new(make: fn(&str) -> Result<T>) -> Self {
        Self { cache: RefCell::new(LruCache::with_hasher(CAPACITY, Default::default())), make }
    }

    /// Lends `work` what `text` stands for. `work` must not use this cache again.
    #[inline]
    pub fn lend<R>(&self, text: &str, work: impl FnOnce(&mut T) -> Result<R>) -> Result<R> {
        work(self.cache.borrow_mut().try_get_or_insert_mut_ref(text, || (self.make)(text))?)
    }
}
