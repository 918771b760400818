//! Counting what the lookups do.

use foldhash::HashMap;

use super::calls::listed;
use super::key::decode;
use super::report::{LookupReport, MissingKey};

/// Counts for all lookups over some rows.
#[derive(Debug, Default)]
pub(crate) struct Tally {
    pub(super) counts: Vec<Counts>,
}

#[derive(Debug, Default, Clone)]
pub struct Counts {
    pub calls: u64,
    /// The calls that no cache could answer.
    pub asked: u64,
    pub queries: u64,
    pub not_found: u64,
    pub created: u64,
    pub several: u64,
    pub is_starved: bool,
    pub missing: Missing,
}

/// How often each key was not found, in bounded memory: the rarest are forgotten to make room.
#[derive(Debug, Default, Clone)]
pub struct Missing(HashMap<smallvec::SmallVec<[u8; 16]>, u64>);

impl Missing {
    const KEPT: usize = 8192;
    const LONGEST: usize = 1024;
    const SHOWN: usize = 5;

    pub fn count(&mut self, key: &[u8], calls: u64) {
        if let Some(count) = self.0.get_mut(key) {
            *count += calls;
        } else if key.len() <= Self::LONGEST {
            if self.0.len() == Self::KEPT {
                let mut counts: Vec<u64> = self.0.values().copied().collect();
                let median = *counts.select_nth_unstable(Self::KEPT / 2).1;
                self.0.retain(|_, count| *count > median);
            }
            self.0.insert(key.into(), calls);
        }
    }

    fn commonest(&self) -> Vec<MissingKey> {
        let mut keys: Vec<_> = self.0.iter().map(|(key, calls)| (std::cmp::Reverse(*calls), key)).collect();
        if keys.len() > Self::SHOWN {
            keys.select_nth_unstable(Self::SHOWN);
            keys.truncate(Self::SHOWN);
        }
        keys.sort_unstable();
        keys.iter().map(|(calls, key)| MissingKey { key: listed(decode(key)), calls: calls.0 }).collect()
    }
}

impl Tally {
    pub(super) fn new(lookups: usize) -> Self {
        Self { counts: vec![Counts::default(); lookups] }
    }

    pub fn add(&mut self, other: Tally) {
        self.counts.resize(self.counts.len().max(other.counts.len()), Counts::default());
        for (total, more) in self.counts.iter_mut().zip(other.counts) {
            total.calls += more.calls;
            total.asked += more.asked;
            total.queries += more.queries;
            total.not_found += more.not_found;
            total.created += more.created;
            total.several += more.several;
            total.is_starved |= more.is_starved;
            more.missing.0.iter().for_each(|(key, calls)| total.missing.count(key, *calls));
        }
    }

    pub fn calls(&self, id: usize) -> u64 {
        self.counts.get(id).map_or(0, |counts| counts.calls)
    }

    pub(super) fn report(&self, id: usize) -> LookupReport {
        self.counts.get(id).map_or_else(LookupReport::default, |counts| LookupReport {
            calls: counts.calls,
            cache_hits: counts.calls - counts.asked,
            queries: counts.queries,
            not_found: counts.not_found,
            created: counts.created,
            several_rows: counts.several,
            missing_keys: counts.missing.commonest(),
            preload: None,
            out_of_memory: counts.is_starved,
        })
    }
}
