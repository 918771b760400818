//! Keys and their numbers, in a hash table that tells where a probe will look.
//!
//! A large table is bound by waits for memory. A general hash map does not say where it will look,
//! so one key's waits cannot be overlapped with those of the next.

use std::hint::black_box;

use serde::{Deserialize, Serialize};
use wide::u32x8;

use super::region::Region;
use crate::lookup::key::{Key, Word};

/// A word in four parts, then the key's number. For a long key, the word says where its bytes are.
type Entry = [u32; 5];

/// One line of the CPU's cache: the hashes of eight keys, and the positions of their entries. It is
/// searched without a branch for each. An empty slot has the hash zero.
type Bucket = [[u32; 8]; 2];

/// The most keys for each bucket, on average. With more, too many would spill into the next.
const FULLEST: usize = 5;

#[derive(Debug, Serialize, Deserialize)]
pub struct Hashed {
    buckets: Region<Bucket>,
    entries: Region<Entry>,
    long_keys: Region<u8>,
    /// Random, so that no input can make the keys collide.
    seeds: [u64; 2],
}

impl Default for Hashed {
    fn default() -> Self {
        let (entries, long_keys) = Default::default();
        Self { buckets: Region::default(), entries, long_keys, seeds: [fastrand::u64(..), fastrand::u64(..)] }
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
fn home(hash: u32, buckets: &[Bucket]) -> usize {
    ((u64::from(hash) * buckets.len() as u64) >> 32) as usize
}

/// A bit for each slot that has this hash.
#[inline(always)]
fn slots_with(hash: u32, [hashes, _]: &Bucket) -> u32 {
    u32x8::from_array(*hashes).simd_eq(u32x8::splat(hash)).to_bitmask()
}

/// The first entry with this hash that `is_it`, or else the bucket and slot where it would go.
#[inline(always)]
fn search(buckets: &[Bucket], hash: u32, is_it: impl Fn(usize) -> bool) -> Result<usize, (usize, usize)> {
    let mut at = home(hash, buckets);
    loop {
        let bucket = buckets.get(at).ok_or((0, 0))?;
        let mut alike = slots_with(hash, bucket);
        while alike != 0 {
            let entry = bucket[1][alike.trailing_zeros() as usize % 8] as usize;
            if is_it(entry) {
                return Ok(entry);
            }
            alike &= alike - 1;
        }
        if let empty @ 1.. = slots_with(0, bucket) {
            return Err((at, empty.trailing_zeros() as usize % 8));
        }
        at = (at + 1) & (buckets.len() - 1);
    }
}

#[inline(always)]
fn fill([hashes, entries]: &mut Bucket, slot: usize, hash: u32, entry: u32) {
    (hashes[slot], entries[slot]) = (hash, entry);
}

impl Hashed {
    pub fn bytes(&self) -> usize {
        self.buckets.bytes() + self.entries.bytes() + self.long_keys.bytes()
    }

    #[inline(always)]
    pub fn hash(&self, key: &Key) -> u32 {
        let Word(low, high) = match *key {
            Key::Integer(number) => Word::of_integer(number),
            Key::Short(word) => word,
            Key::Long(bytes) => Word(xxhash_rust::xxh3::xxh3_64_with_seed(bytes, self.seeds[0]), 0),
        };
        let product = u128::from(low ^ self.seeds[0]) * u128::from(high ^ self.seeds[1]);
        (((product >> 64) as u64 ^ product as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as u32 | 1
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
        let entry = search(
            &self.buckets,
            self.hash(key),
            #[inline(always)]
            |entry| self.holds(&entries[entry], key),
        );
        Some(entries[entry.ok()?][4])
    }

    /// The number of a key, which gets `number` if it is new.
    #[inline(always)]
    pub fn get_or_insert(&mut self, key: &Key, number: u32) -> u32 {
        let (count, hash) = (self.entries.len(), self.hash(key));
        if count >= FULLEST * self.buckets.len() {
            self.grow();
        }
        let entry = search(
            &self.buckets,
            hash,
            #[inline(always)]
            |entry| self.holds(&self.entries[entry], key),
        );
        let (at, slot) = match entry {
            Ok(entry) => return self.entries[entry][4],
            Err(empty) => empty,
        };
        let Word(low, high) = match *key {
            Key::Integer(number) => Word::of_integer(number),
            Key::Short(word) => word,
            Key::Long(bytes) => {
                self.long_keys.extend(bytes);
                Word(long_mark(bytes), (self.long_keys.len() - bytes.len()) as u64)
            }
        };
        self.entries.push([low as u32, (low >> 32) as u32, high as u32, (high >> 32) as u32, number]);
        fill(&mut self.buckets[at], slot, hash, count as u32);
        number
    }

    #[cold]
    fn grow(&mut self) {
        let mut larger = Region::zeroed((2 * self.buckets.len()).max(64));
        let (mut filled, buckets) = (vec![0_u8; larger.len()], &mut *larger);
        for [hashes, entries] in self.buckets.iter() {
            for (&hash, &entry) in hashes.iter().zip(entries).take_while(|(hash, _)| **hash != 0) {
                // A search would stall on the slot that was just written.
                let mut at = home(hash, buckets);
                while filled[at] == 8 {
                    at = (at + 1) & (buckets.len() - 1);
                }
                fill(&mut buckets[at], filled[at].into(), hash, entry);
                filled[at] += 1;
            }
        }
        self.buckets = larger;
    }

    /// Reads the buckets for these hashes, only to have them at hand.
    pub fn warm_buckets(&self, hashes: &[u32]) {
        let buckets = &*self.buckets;
        let homes = hashes.iter().filter_map(|hash| buckets.get(home(*hash, buckets)));
        black_box(homes.fold(0, |sum, [hashes, _]| sum ^ hashes[0]));
    }

    /// Reads all that `get` will need for these hashes, a step at a time.
    pub fn warm(&self, hashes: &[u32]) {
        self.warm_buckets(hashes);
        let (buckets, entries, long_keys) = (&*self.buckets, &*self.entries, &*self.long_keys);
        let mut found = Vec::with_capacity(hashes.len());
        found.extend(hashes.iter().filter_map(|hash| search(buckets, *hash, |_| true).ok()));
        let found = found.iter().map(|entry| &entries[*entry]);
        black_box(found.clone().fold(0, |sum, entry| sum ^ entry[0] ^ entry[4]));
        if !long_keys.is_empty() {
            let ends =
                found.map(word_of).flat_map(|Word(mark, start)| [start, start.wrapping_add(mark >> 8)]);
            black_box(ends.filter_map(|at| long_keys.get(at as usize)).fold(0, |sum, byte| sum ^ byte));
        }
    }
}
