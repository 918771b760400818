//! Numbers the distinct keys of a table from 0, in the order in which they come.

use serde::{Deserialize, Serialize};

use super::hashed::Hashed;
use crate::lookup::key::Key;

const ABSENT: u32 = u32::MAX;

/// A hash table of this size no longer stays in the CPU's caches.
const LARGE: usize = 1 << 20;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Keys {
    count: u32,
    /// The first key, if it is an integer. It and the `run - 1` after it are numbered in sequence.
    base: i64,
    run: u64,
    /// The numbers of integers not far beyond the run, by their distance from its end.
    near: Vec<u32>,
    hashed: Hashed,
}

impl Keys {
    pub fn len(&self) -> usize {
        self.count as usize
    }

    pub fn bytes(&self) -> usize {
        4 * self.near.len() + self.hashed.bytes()
    }

    #[inline(always)]
    fn unhashed(&self, key: &Key) -> Option<u32> {
        let Key::Integer(number) = *key else { return None };
        let distance = number.wrapping_sub(self.base) as u64;
        if distance < self.run {
            return Some(distance as u32);
        }
        self.near.get(usize::try_from(distance - self.run).ok()?).copied().filter(|near| *near != ABSENT)
    }

    #[inline(always)]
    pub fn get(&self, key: &Key) -> Option<u32> {
        match self.unhashed(key) {
            None => self.hashed.get(key),
            number => number,
        }
    }

    /// Whether `warm` is worth its while.
    pub fn is_large(&self) -> bool {
        self.hashed.bytes() > LARGE
    }

    /// Reads what `get` will need for these keys, only to have it at hand.
    pub fn warm<'k>(&self, keys: impl Iterator<Item = &'k Key<'k>>) {
        self.hashed.warm(&Vec::from_iter(keys.map(|key| self.hashed.hash(key))));
    }

    /// Appends the number of each key to `numbers`. Taken together, their waits for memory overlap.
    pub fn number_all(&mut self, keys: &[Key], numbers: &mut Vec<u32>) {
        for block in keys.chunks(256) {
            if self.is_large() {
                self.hashed.warm_buckets(&Vec::from_iter(block.iter().map(|key| self.hashed.hash(key))));
            }
            numbers.extend(block.iter().map(|key| self.number(key)));
        }
    }

    #[inline(always)]
    fn number(&mut self, key: &Key) -> u32 {
        let number = match *key {
            Key::Integer(_) if let Some(known) = self.get(key) => known,
            Key::Integer(integer) if self.add_unhashed(integer) => self.count,
            _ => self.hashed.get_or_insert(key, self.count),
        };
        self.count += u32::from(number == self.count);
        number
    }

    /// Adds an integer that is new, if it is close enough to the first.
    #[inline(always)]
    fn add_unhashed(&mut self, integer: i64) -> bool {
        if self.count == 0 {
            self.base = integer;
        }
        let beyond = integer.wrapping_sub(self.base) as u64 - self.run;
        if beyond == 0 && self.run == u64::from(self.count) {
            self.run += 1;
        } else if beyond < 8 * u64::from(self.count) + 1024 {
            self.near.resize(self.near.len().max(beyond as usize + 1), ABSENT);
            self.near[beyond as usize] = self.count;
        } else {
            return false;
        }
        true
    }
}
