//! The partial cache: one thread's most recently used answers and misses.

use foldhash::HashMap;
use lru::LruCache;

use crate::data::short_text::load;
use crate::lookup::answer::Answer;
use crate::lookup::budget::Budget;
use crate::lookup::key::Word;

/// Memory is taken from the budget in steps of this size. The first is free.
const STEP: usize = 64 << 10;

const MOST_BUSY: usize = 14_000;

/// From this count on, an entry is only read.
pub const MOST_USES: u8 = 5;

pub struct Entry {
    pub answer: Answer,
    uses: u8,
    /// The key, unless it is short. The entry is then filed under a hash of it.
    long_key: Box<[u8]>,
}

impl Entry {
    /// Counts a call, and gives the count.
    #[inline(always)]
    pub fn used(&mut self) -> u8 {
        if self.uses < MOST_USES {
            self.uses += 1;
        }
        self.uses
    }

    /// Its memory, with its links and its place in the hash table.
    fn size(&self) -> usize {
        let answer = &self.answer.bytes;
        size_of::<Self>() + 80 + self.long_key.len() + if answer.spilled() { answer.capacity() } else { 0 }
    }
}

pub struct Recent {
    entries: LruCache<Word, Entry, foldhash::fast::RandomState>,
    /// Copies of the answers that are one integer and often used, such as surrogate keys. They lie side
    /// by side, where each entry has an allocation of its own.
    busy_numbers: HashMap<Word, i64>,
    pub capacity: usize,
    bytes: usize,
    allowance: usize,
    /// Whether the memory budget has forced an answer out.
    pub starved: bool,
}

/// What a key is filed under, and what has to be compared besides.
#[inline]
fn filed(key: &[u8]) -> (Word, &[u8]) {
    match key.len() {
        16 => (Word::of(load(key)), &[]),
        _ => (Word::of(xxhash_rust::xxh3::xxh3_128(key)), key),
    }
}

impl Recent {
    pub fn new(capacity: usize) -> Self {
        let entries = LruCache::unbounded_with_hasher(Default::default());
        Self {
            entries,
            busy_numbers: HashMap::default(),
            capacity,
            bytes: 0,
            allowance: STEP,
            starved: false,
        }
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Far from full, the order of use does not matter yet, and keeping it costs more than the search.
    #[inline(always)]
    fn is_roomy(&self) -> bool {
        self.capacity - self.len() > 50_000 && !self.starved
    }

    #[inline(always)]
    pub fn get_short(&mut self, word: Word) -> Option<&mut Entry> {
        let entry = if self.is_roomy() { self.entries.peek_mut(&word) } else { self.entries.get_mut(&word) };
        entry.filter(|entry| entry.long_key.is_empty())
    }

    #[inline(always)]
    pub fn busy_number(&self, word: Word) -> Option<i64> {
        self.is_roomy().then(|| self.busy_numbers.get(&word).copied())?
    }

    pub fn note_busy(&mut self, word: Word, number: i64) {
        if self.is_roomy() && self.busy_numbers.len() < MOST_BUSY {
            self.busy_numbers.insert(word, number);
        }
    }

    #[inline]
    pub fn get(&mut self, key: &[u8]) -> Option<&mut Entry> {
        let (word, long_key) = filed(key);
        // Comparing empty boxes is a slow call of `memcmp`.
        self.entries.get_mut(&word).filter(|entry| {
            entry.long_key.len() == long_key.len() && (long_key.is_empty() || *entry.long_key == *long_key)
        })
    }

    pub fn put(&mut self, key: &[u8], answer: Answer, budget: &Budget) {
        let (word, long_key) = filed(key);
        let entry = Entry { answer, uses: 1, long_key: long_key.into() };
        self.busy_numbers.remove(&word);
        self.bytes += entry.size();
        self.bytes -= self.entries.put(word, entry).map_or(0, |old| old.size());
        while self.bytes > self.allowance && budget.take_spare(STEP) {
            self.allowance += STEP;
        }
        self.starved |= self.bytes > self.allowance;
        while self.len() > self.capacity || self.bytes > self.allowance {
            self.bytes -= self.entries.pop_lru().map_or(0, |(_, old)| old.size());
        }
    }

    pub fn remove(&mut self, key: &[u8]) {
        self.busy_numbers.remove(&filed(key).0);
        self.bytes -= self.entries.pop(&filed(key).0).map_or(0, |old| old.size());
    }

    pub fn clear(&mut self) {
        self.entries.clear();
        self.busy_numbers.clear();
        self.bytes = 0;
    }
}
