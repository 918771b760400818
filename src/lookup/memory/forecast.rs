//! When `auto` preloads: once the queries that it would save cost more than loading does.
//!
//! Costs are rough nanoseconds from `benches/caches.py`. They are counted and not timed, so a job
//! makes the same choice on every run.

use crate::lookup::preload::Preload;
use crate::sqlite::{Connection, Tables};

const QUERY: f64 = 1200.0;
/// One instruction of SQLite's virtual machine. Scans make these add up.
const STEP: f64 = 10.0;

const LOAD: f64 = 20_000.0;
const LOAD_ROW: f64 = 100.0;
/// The same, straight from the database's pages.
const COPY_ROW: f64 = 40.0;
/// More for a key that is not one number, and so needs a hash table.
const HASH_ROW: f64 = 40.0;
/// More for a row that SQLite sorts, and for one that has a range.
const SORT_ROW: f64 = 300.0;
const RANGE_ROW: f64 = 200.0;

/// What a table saves on a hit in a partial cache of `keys` keys, which outgrows the CPU's caches.
fn hit_saving(keys: f64) -> f64 {
    15.0 + keys.min(50_000.0) / 400.0
}

/// The cost of loading a table.
pub fn load_cost(rows: f64, preload: Option<&Preload>) -> f64 {
    let Some(preload) = preload else { return LOAD + rows * (LOAD_ROW + HASH_ROW) };
    let steps = [
        (preload.projection.is_some(), COPY_ROW),
        (preload.projection.is_none(), LOAD_ROW),
        (!preload.matcher.has_number_key(), HASH_ROW),
        (preload.is_sorted, SORT_ROW),
        (preload.matcher.range.is_some(), RANGE_ROW),
    ];
    LOAD + rows * steps.iter().filter_map(|(applies, cost)| applies.then_some(cost)).sum::<f64>()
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
    /// How many keys have come exactly once, twice and three times.
    seen: [u64; 3],
}

impl Forecast {
    /// Notes a call whose key has now come `uses` times.
    #[inline]
    pub fn called(&mut self, uses: u8) {
        self.calls += 1;
        if let Some(before) = self.seen.get_mut(usize::from(uses).wrapping_sub(2)) {
            *before = before.saturating_sub(1);
        }
        if let Some(now) = self.seen.get_mut(usize::from(uses) - 1) {
            *now += 1;
        }
    }

    pub fn queried(&mut self, queries: usize, steps: u64) {
        self.queries += queries as u64;
        self.steps += steps;
    }

    /// Whether queries are so slow that even a few of them matter.
    pub fn is_scanning(&self) -> bool {
        self.steps > 10_000 * self.queries
    }

    /// Whether keys come back often enough for a larger cache to pay.
    pub fn keys_recur(&self) -> bool {
        self.seen[1] * 32 > self.seen[0]
    }

    /// The chance that the next key is new (the Good-Turing estimate).
    pub fn novelty(&self) -> f64 {
        (self.seen[0] + 1) as f64 / (self.calls + 1) as f64
    }

    /// The calls still to come, of `expected` in all, and how many of them will bring a new key.
    ///
    /// This is Fisher's estimate of unseen species. It takes the keys' frequencies to follow a gamma
    /// distribution, which covers both an even spread and a long tail.
    fn outlook(&self, expected: u64) -> (f64, f64) {
        let ahead = match expected {
            0 => self.calls,
            _ => expected.saturating_sub(self.calls).max(self.calls / 8),
        } as f64;
        let [once, twice, thrice] = self.seen.map(|keys| keys as f64);
        let (first_ratio, second_ratio) = (2.0 * (twice + 1.0) / (once + 1.0), 3.0 * thrice / (twice + 1.0));
        let skew = (second_ratio - first_ratio).clamp(1e-6, 1.0);
        let shape = first_ratio / skew - 1.0 + 1e-6;
        let growth = 1.0 + skew * ahead / self.calls.max(1) as f64;
        (ahead, once * (1.0 - growth.powf(-shape)) / (shape * skew))
    }

    /// Whether enough of the calls to come will repeat a key to pay for remembering answers.
    pub fn will_repeat(&self, expected: u64) -> bool {
        let (ahead, new) = self.outlook(expected);
        new < 0.75 * ahead
    }

    /// Whether to load now, if this thread is to make `expected` calls in all.
    pub fn favours(&self, load_cost: f64, expected: u64) -> bool {
        let (calls, queries) = (self.calls as f64, self.queries.max(1) as f64);
        let asking = queries * QUERY + self.steps as f64 * STEP;
        let (ahead, new) = self.outlook(expected);
        let saving = new * asking / queries + (ahead - new) * hit_saving(queries + new);
        // The first keys of a file may be unlike the rest, so some evidence has to be paid for.
        saving > load_cost && asking + calls * hit_saving(queries) > load_cost / 32.0
    }
}
