//! The partial cache: one thread's most recently used answers and misses.

use lru::LruCache;
use smallvec::SmallVec;

use super::answer::Answer;
use super::budget::Budget;

/// Memory is taken from the budget in steps of this size. The first is free.
const STEP: usize = 64 << 10;

type Key = SmallVec<[u8; 16]>;

pub struct Entry {
    pub answer: Answer,
    /// How many calls it has answered, up to 255.
    pub uses: u8,
}

pub struct Recent {
    entries: LruCache<Key, Entry, foldhash::fast::RandomState>,
    pub capacity: usize,
    bytes: usize,
    allowance: usize,
    /// Whether the memory budget has forced an answer out.
    pub starved: bool,
}

/// An entry's memory, with its links and its place in the hash table.
fn size(key: &Key, entry: &Entry) -> usize {
    let spilled = |spilled, capacity| if spilled { capacity + 16 } else { 0 };
    let answer = &entry.answer.bytes;
    size_of::<(Key, Entry)>()
        + 64
        + spilled(key.spilled(), key.len())
        + spilled(answer.spilled(), answer.capacity())
}

impl Recent {
    pub fn new(capacity: usize) -> Self {
        let entries = LruCache::unbounded_with_hasher(Default::default());
        Self { entries, capacity, bytes: 0, allowance: STEP, starved: false }
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    #[inline]
    pub fn get(&mut self, key: &[u8]) -> Option<&mut Entry> {
        self.entries.get_mut(key)
    }

    pub fn contains(&self, key: &[u8]) -> bool {
        self.entries.contains(key)
    }

    pub fn put(&mut self, key: &[u8], entry: Entry, budget: &Budget) {
        let key = Key::from_slice(key);
        self.bytes += size(&key, &entry);
        if let Some((key, old)) = self.entries.push(key, entry) {
            self.bytes -= size(&key, &old);
        }
        while self.bytes > self.allowance && budget.take_spare(STEP) {
            self.allowance += STEP;
        }
        self.starved |= self.bytes > self.allowance;
        while (self.len() > self.capacity || self.bytes > self.allowance)
            && let Some((key, old)) = self.entries.pop_lru()
        {
            self.bytes -= size(&key, &old);
        }
    }

    pub fn remove(&mut self, key: &[u8]) {
        if let Some((key, old)) = self.entries.pop_entry(key) {
            self.bytes -= size(&key, &old);
        }
    }

    pub fn clear(&mut self) {
        self.entries.clear();
        self.bytes = 0;
    }
}
