//! Keys and their numbers, in a hash table that tells where a probe will look.
//!
//! A large table is bound by waits for memory. A general hash map does not say where it will look,
//! so one key's waits cannot be overlapped with those of the next.

use std::hint::black_box;

use serde::{Deserialize, Serialize};

use super::region::Region;
use crate::lookup::key::{Key, Word};

/// A word in four parts, then the key's number. For a long key, the word says where its bytes are.
type Entry = [u32; 5];

#[derive(Debug, Serialize, Deserialize)]
pub struct Hashed {
    /// A key's hash, and below it the position of its entry, counted from 1. An empty slot is zero.
    slots: Region<u64>,
    entries: Region<Entry>,
    long_keys: Region<u8>,
    /// Random, so that no input can make the keys collide.
    seeds: [u64; 2],
}

impl Default for Hashed {
    fn default() -> Self {
        let (entries, long_keys) = Default::default();
        Self { slots: Region::default(), entries, long_keys, seeds: [fastrand::u64(..), fastrand::u64(..)] }
    }
}

#[inline(always)]
fn word_of(entry: &Entry) -> Word {
    let half = |at: usize| u64::from(entry[at]) | u64::from(entry[at + 1]) << 32;
    Word(half(0), half(2))
}

/// No short key starts with a zero byte and has more after it.
#[inline(always)]
fn long_mark(key: &[u8]) -> u64 {
    (key.len() as u64) << 8
}

/// Where the search for a key starts. Keys keep their order when the table grows.
#[inline(always)]
fn home(hash: u32, slots: &[u64]) -> usize {
    ((u64::from(hash) * slots.len() as u64) >> 32) as usize
}

/// The first slot from a key's home on that is empty or that `is_it`, and where that is.
#[inline(always)]
fn search(slots: &[u64], hash: u32, is_it: impl Fn(usize) -> bool) -> (usize, Option<usize>) {
    let mut at = home(hash, slots);
    loop {
        let slot = slots.get(at).copied().unwrap_or(0);
        let Some(entry) = (slot as u32 as usize).checked_sub(1) else { return (at, None) };
        if (slot >> 32) as u32 == hash && is_it(entry) {
            return (at, Some(entry));
        }
        at = (at + 1) & (slots.len() - 1);
    }
}

impl Hashed {
    pub fn bytes(&self) -> usize {
        self.slots.bytes() + self.entries.bytes() + self.long_keys.bytes()
    }

    #[inline(always)]
    pub fn hash(&self, key: &Key) -> u32 {
        let Word(low, high) = match *key {
            Key::Integer(number) => Word::of_integer(number),
            Key::Short(word) => word,
            Key::Long(bytes) => Word(xxhash_rust::xxh3::xxh3_64_with_seed(bytes, self.seeds[0]), 0),
        };
        let product = u128::from(low ^ self.seeds[0]) * u128::from(high ^ self.seeds[1]);
        (((product >> 64) as u64 ^ product as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as u32
    }

    #[inline(always)]
    fn holds(&self, entry: &Entry, key: &Key) -> bool {
        let word = word_of(entry);
        match *key {
            Key::Integer(number) => word == Word::of_integer(number),
            Key::Short(short) => word == short,
            Key::Long(bytes) => {
                word.0 == long_mark(bytes) && self.long_keys[word.1 as usize..].starts_with(bytes)
            }
        }
    }

    #[inline(always)]
    pub fn get(&self, key: &Key) -> Option<u32> {
        let entries = &*self.entries;
        let (_, entry) = search(
            &self.slots,
            self.hash(key),
            #[inline(always)]
            |entry| self.holds(&entries[entry], key),
        );
        Some(entries[entry?][4])
    }

    /// The number of a key, which gets `number` if it is new.
    #[inline(always)]
    pub fn get_or_insert(&mut self, key: &Key, number: u32) -> u32 {
        // A small table stays emptier: there, a second look costs more than the room.
        let (count, hash) = (self.entries.len(), self.hash(key));
        if (count + 1) * if count < 1 << 12 { 8 } else { 2 } > self.slots.len() {
            self.grow();
        }
        let (at, entry) = search(
            &self.slots,
            hash,
            #[inline(always)]
            |entry| self.holds(&self.entries[entry], key),
        );
        if let Some(entry) = entry {
            return self.entries[entry][4];
        }
        let Word(low, high) = match *key {
            Key::Integer(number) => Word::of_integer(number),
            Key::Short(word) => word,
            Key::Long(bytes) => {
                self.long_keys.extend(bytes);
                Word(long_mark(bytes), (self.long_keys.len() - bytes.len()) as u64)
            }
        };
        self.entries.push([low as u32, (low >> 32) as u32, high as u32, (high >> 32) as u32, number]);
        self.slots[at] = u64::from(hash) << 32 | (count as u64 + 1);
        number
    }

    #[cold]
    fn grow(&mut self) {
        let mut larger = Region::zeroed((2 * self.slots.len()).max(512));
        let slots = &mut *larger;
        for slot in self.slots.iter().filter(|slot| **slot != 0) {
            slots[search(slots, (slot >> 32) as u32, |_| false).0] = *slot;
        }
        self.slots = larger;
    }

    /// Reads the slots for these hashes, only to have them at hand.
    pub fn warm_slots(&self, hashes: &[u32]) {
        let slots = &*self.slots;
        black_box(
            hashes.iter().filter_map(|hash| slots.get(home(*hash, slots))).fold(0, |sum, slot| sum ^ slot),
        );
    }

    /// Reads all that `get` will need for these hashes, a step at a time.
    pub fn warm(&self, hashes: &[u32]) {
        self.warm_slots(hashes);
        let (slots, entries, long_keys) = (&*self.slots, &*self.entries, &*self.long_keys);
        let found: Vec<usize> = hashes.iter().filter_map(|hash| search(slots, *hash, |_| true).1).collect();
        let found = found.iter().map(|entry| &entries[*entry]);
        black_box(found.clone().fold(0, |sum, entry| sum ^ entry[0] ^ entry[4]));
        if !long_keys.is_empty() {
            let ends =
                found.map(word_of).flat_map(|Word(mark, start)| [start, start.wrapping_add(mark >> 8)]);
            black_box(ends.filter_map(|at| long_keys.get(at as usize)).fold(0, |sum, byte| sum ^ byte));
        }
    }
}
