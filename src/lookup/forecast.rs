//! When `auto` preloads: once the queries that it would save cost more than loading does.
//!
//! Costs are rough nanoseconds from `benches/caches.py`. They are counted and not timed, so a job
//! makes the same choice on every run.

use crate::sqlite::{Connection, Tables};

const QUERY: f64 = 800.0;
/// One instruction of SQLite's virtual machine. Scans make these add up.
const STEP: f64 = 10.0;
/// What a table saves on a hit, compared with the partial cache.
const HIT: f64 = 25.0;
const LOAD: f64 = 20_000.0;
const LOAD_ROW: f64 = 130.0;
const SORT_ROW: f64 = 500.0;

/// The cost of loading a table.
pub fn load_cost(rows: f64, is_sorted: bool) -> f64 {
    LOAD + rows * (LOAD_ROW + if is_sorted { SORT_ROW } else { 0.0 })
}

/// Whether loading costs so little beside the job's rows that it needs no evidence.
pub fn is_trifling(load_cost: f64, source_rows: u64) -> bool {
    load_cost < 5.0 * source_rows as f64
}

/// Whether loading costs more than a query for every row would.
pub fn is_out_of_reach(load_cost: f64, source_rows: u64) -> bool {
    source_rows > 0 && load_cost > QUERY * source_rows as f64
}

/// The rows of the largest table, from the fan-out along the first path down its b-tree.
pub fn estimate_rows(connection: &Connection, tables: &Tables) -> rusqlite::Result<f64> {
    let mut pages = connection.prepare_cached(
        "SELECT pagetype = 'leaf', ncell FROM dbstat
         WHERE name = (SELECT name FROM sqlite_schema WHERE type = 'table' AND lower(name) = ?)
         AND pagetype <> 'overflow'",
    )?;
    let mut largest: f64 = 0.0;
    for (_, table) in tables {
        let mut rows = 1.0;
        for page in pages.query_map([table], |page| Ok((page.get::<_, bool>(0)?, page.get::<_, f64>(1)?)))? {
            let (is_leaf, cells) = page?;
            rows *= if is_leaf { cells } else { cells + 1.0 };
            if is_leaf {
                break;
            }
        }
        largest = largest.max(rows);
    }
    Ok(largest)
}

/// What one thread has seen of a lookup's keys.
#[derive(Debug, Default)]
pub struct Forecast {
    calls: u64,
    queries: u64,
    steps: u64,
    /// Keys that have come exactly once, and exactly twice.
    once: u64,
    twice: u64,
}

impl Forecast {
    /// Notes a call whose key has now come `uses` times.
    #[inline]
    pub fn called(&mut self, uses: u8) {
        self.calls += 1;
        match uses {
            1 => self.once += 1,
            2 => (self.once, self.twice) = (self.once.saturating_sub(1), self.twice + 1),
            3 => self.twice = self.twice.saturating_sub(1),
            _ => {}
        }
    }

    pub fn queried(&mut self, queries: usize, steps: u64) {
        self.queries += queries as u64;
        self.steps += steps;
    }

    /// Whether keys come back often enough for a larger cache to pay.
    pub fn keys_recur(&self) -> bool {
        self.twice * 32 > self.once
    }

    /// The chance that the next key is new (the Good-Turing estimate).
    pub fn novelty(&self) -> f64 {
        (self.once + 1) as f64 / (self.calls + 1) as f64
    }

    /// The calls still to come, of `expected` in all, and how many of them will bring a new key.
    fn outlook(&self, expected: u64) -> (f64, f64) {
        let ahead =
            if expected > 0 { expected.saturating_sub(self.calls).max(self.calls / 8) } else { self.calls }
                as f64;
        // Chao's estimate of the keys not yet seen.
        let unseen = 1.0 + (self.once as f64).powi(2) / (2.0 * (self.twice + 1) as f64);
        (ahead, unseen * (1.0 - (-ahead * self.novelty() / unseen).exp()))
    }

    /// Whether enough of the calls to come will repeat a key to pay for remembering answers.
    pub fn will_repeat(&self, expected: u64) -> bool {
        let (ahead, new) = self.outlook(expected);
        new < 0.85 * ahead
    }

    /// Whether to load now, if this thread is to make `expected` calls in all.
    pub fn favours(&self, load_cost: f64, expected: u64) -> bool {
        let asking = self.queries as f64 * QUERY + self.steps as f64 * STEP;
        let (ahead, new) = self.outlook(expected);
        let saving = new * asking / self.queries.max(1) as f64 + ahead * HIT;
        // The first keys of a file may be unlike the rest, so some evidence has to be paid for.
        saving > load_cost && asking + self.calls as f64 * HIT > load_cost / 32.0
    }
}
