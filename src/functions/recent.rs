//! A bounded cache of what is costly to make from its text: regular expressions and time zones.

use std::cell::RefCell;
use std::num::NonZeroUsize;

use lru::LruCache;

use crate::Result;

/// As many as most scripts spell out. To compare with so few is quicker than to hash.
const FIRST: usize = 8;

/// A bound for when the texts come from the data.
const OTHERS: NonZeroUsize = NonZeroUsize::new(256).unwrap();

/// Each thread has its own, so a hit takes no lock.
pub(super) struct Recent<T> {
    first: RefCell<Vec<(String, T)>>,
    others: RefCell<LruCache<String, T, foldhash::fast::RandomState>>,
    make: fn(&str) -> Result<T>,
}

impl<T> Recent<T> {
    pub fn new(make: fn(&str) -> Result<T>) -> Self {
        let others = RefCell::new(LruCache::with_hasher(OTHERS, Default::default()));
        Self { first: RefCell::default(), others, make }
    }

    /// Lends `work` what `text` stands for. `work` must not use this cache again.
    #[inline]
    pub fn lend<R>(&self, text: &str, work: impl FnOnce(&mut T) -> Result<R>) -> Result<R> {
        let mut first = self.first.borrow_mut();
        let position = first.iter().position(|(known, _)| known == text).unwrap_or(first.len());
        if position == FIRST {
            return work(self.others.borrow_mut().try_get_or_insert_mut_ref(text, || (self.make)(text))?);
        }
        if position == first.len() {
            first.push((text.into(), (self.make)(text)?));
        }
        work(&mut first[position].1)
    }
}
