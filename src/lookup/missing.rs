//! How often each key was not found, in bounded memory: the rarest are forgotten to make room.

use std::cmp::Reverse;
use std::hash::BuildHasher;
use std::ops::Range;

use hashbrown::HashTable;

use super::calls::listed;
use super::key::decode;
use super::report::MissingKey;

const KEPT: usize = 8192;
const LONGEST: usize = 1024;
const SHOWN: usize = 5;

#[derive(Debug, Default, Clone)]
pub struct Missing {
    /// Where each key is in `keys`, and its calls. A job may miss on most rows, so none is allocated alone.
    counts: HashTable<(Range<usize>, u64)>,
    keys: Vec<u8>,
    hasher: foldhash::fast::RandomState,
}

impl Missing {
    pub fn count(&mut self, key: &[u8], calls: u64) {
        let hash = self.hasher.hash_one(key);
        if let Some((_, count)) = self.counts.find_mut(hash, |(at, _)| self.keys[at.clone()] == *key) {
            *count += calls;
        } else if key.len() <= LONGEST {
            if self.counts.len() == KEPT {
                self.forget_rarest();
            }
            let Self { counts, keys, hasher } = self;
            keys.extend_from_slice(key);
            let entry = (keys.len() - key.len()..keys.len(), calls);
            counts.insert_unique(hash, entry, |(at, _)| hasher.hash_one(&keys[at.clone()]));
        }
    }

    pub fn add(&mut self, other: &Self) {
        other.iter().for_each(|(key, calls)| self.count(key, calls));
    }

    fn iter(&self) -> impl Iterator<Item = (&[u8], u64)> {
        self.counts.iter().map(|(at, calls)| (&self.keys[at.clone()], *calls))
    }

    #[cold]
    fn forget_rarest(&mut self) {
        let mut calls = Vec::from_iter(self.iter().map(|(_, calls)| calls));
        let median = *calls.select_nth_unstable(KEPT / 2).1;
        let mut kept = Self { counts: HashTable::with_capacity(KEPT), ..Self::default() };
        self.iter().filter(|(_, calls)| *calls > median).for_each(|(key, calls)| kept.count(key, calls));
        *self = kept;
    }

    pub fn commonest(&self) -> Vec<MissingKey> {
        let mut keys = Vec::from_iter(self.iter().map(|(key, calls)| (Reverse(calls), key)));
        if keys.len() > SHOWN {
            keys.select_nth_unstable(SHOWN);
            keys.truncate(SHOWN);
        }
        keys.sort_unstable();
        keys.iter().map(|(calls, key)| MissingKey { key: listed(decode(key)), calls: calls.0 }).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::{Arena, Value};
    use crate::lookup::key::key;

    #[test]
    fn a_common_key_outlasts_any_number_of_rare_ones() {
        let (mut missing, arena) = (Missing::default(), Arena::new());
        for number in 0..5 * KEPT {
            let text =
                if number % 8 == 0 { "often".into() } else { format!("only once, as number {number}") };
            missing.count(key(&[Value::Text(&text)], &arena), 1);
        }
        let first = &missing.commonest()[0];
        assert_eq!((&*first.key, first.calls), ("\"often\"", 5 * KEPT as u64 / 8));
        assert!(missing.keys.len() <= 32 * KEPT);
    }
}
