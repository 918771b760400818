//! What the lookups did, and what they are going to do.

use std::fmt;

use serde::Serialize;

use crate::report::{counted, grouped};

/// What one lookup did in a run. `Display` gives its part of the summary.
#[derive(Debug, Clone, Default, Serialize)]
pub struct LookupReport {
    pub calls: u64,
    pub cache_hits: u64,
    pub queries: u64,
    /// Calls for which its own SQL found no row, and `create` made none.
    pub not_found: u64,
    pub created: u64,
    /// Calls that matched several rows with no ORDER BY to choose between them.
    pub several_rows: u64,
    /// The keys that most often ended as a miss, the commonest first.
    pub missing_keys: Vec<MissingKey>,
    /// What was preloaded, or why it could not be.
    pub preload: Option<String>,
    /// Whether the job's `memory` made its cache drop answers.
    pub out_of_memory: bool,
}

/// A key that a lookup did not find.
#[derive(Debug, Clone, Serialize)]
pub struct MissingKey {
    /// The arguments, as a script would write them.
    pub key: String,
    /// A lower bound, if thousands of distinct keys were missing.
    pub calls: u64,
}

impl fmt::Display for LookupReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { calls, cache_hits, queries, not_found, created, several_rows, .. } = self;
        let (calls, hits) =
            (counted(*calls, "call", "calls"), counted(*cache_hits, "cache hit", "cache hits"));
        let (queries, not_found) = (counted(*queries, "query", "queries"), grouped(*not_found));
        write!(f, "{calls}, {hits}, {queries}, {not_found} not found")?;
        if *created > 0 {
            write!(f, ", {} created", grouped(*created))?;
        }
        if let Some(preload) = &self.preload {
            write!(f, "; {preload}")?;
        }
        if !self.missing_keys.is_empty() {
            let keys = self.missing_keys.iter().map(|MissingKey { key, calls }| format!("{key} ({calls})"));
            write!(f, "\n    commonest missing keys: {}", keys.collect::<Vec<_>>().join("; "))?;
        }
        if *several_rows > 0 {
            write!(
                f,
                "\n    several rows matched in {}, and there is no ORDER BY to say which is first",
                counted(*several_rows, "call", "calls")
            )?;
        }
        if self.out_of_memory {
            write!(f, "\n    the cache dropped answers to stay within `memory`")?;
        }
        Ok(())
    }
}

/// How one lookup will be answered. `Display` gives its part of `explain`.
#[derive(Debug, Clone, Serialize)]
pub struct LookupPlan {
    pub strategy: String,
    /// The steps of SQLite's plan for one call.
    pub query_plan: Vec<String>,
    /// The other lookups that use the same cache.
    pub shared_with: Vec<String>,
    /// The CREATE INDEX statements that would help.
    pub indexes: Vec<String>,
}

impl fmt::Display for LookupPlan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.strategy)?;
        if !self.shared_with.is_empty() {
            write!(f, "\n  shares its cache with {}", self.shared_with.join(", "))?;
        }
        self.query_plan.iter().try_for_each(|step| write!(f, "\n  {step}"))?;
        self.indexes.iter().try_for_each(|index| write!(f, "\n  would be helped by {index}"))
    }
}
