//! Counting what the lookups do.

use super::missing::Missing;
use super::report::LookupReport;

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
            total.missing.add(&more.missing);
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
