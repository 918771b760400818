//! The lookups in words, for `check`, `explain` and the report.

use std::sync::atomic::Ordering::Relaxed;

use indexmap::IndexMap;

use super::query::{DEFAULT_CACHE_ROWS, Query};
use super::{Catalog, Definition, LookupPlan, LookupReport, Tally};
use crate::job::Cache;

impl Catalog {
    /// Advice for `check`, such as the index that would help.
    pub fn advice(&self) -> Vec<String> {
        let mut advice = Vec::new();
        for query in &self.queries {
            let name = &self.signatures()[query.demand.lookups[0]].name;
            if !query.advice.is_empty() {
                let (database, indexes) = (query.statement.database.path().display(), query.advice.join(" "));
                advice.push(format!(
                    "lookup `{name}` has to scan a table; this would help, in {database}: {indexes}"
                ));
            }
            if query.demand.cache_file.is_some() && query.origin.is_none() {
                let why = query
                    .preload
                    .as_ref()
                    .err()
                    .unwrap_or(&"it reads a file, or a database that is being written");
                advice.push(format!("lookup `{name}` cannot use its cache_file, because {why}"));
            }
        }
        advice
    }

    /// How each lookup will be answered, for `explain`.
    pub fn describe(&self) -> IndexMap<String, LookupPlan> {
        let name = |id: &usize| self.signatures()[*id].name.clone();
        let describe = |(id, definition): (usize, &Definition)| {
            let query = &self.queries[definition.query];
            let plan = LookupPlan {
                strategy: if query.demand.usage.called { query.strategy() } else { "never called".into() },
                query_plan: query.plan.clone(),
                shared_with: query.demand.lookups.iter().filter(|other| **other != id).map(name).collect(),
                indexes: query.advice.clone(),
            };
            (name(&id), plan)
        };
        self.definitions.iter().enumerate().map(describe).collect()
    }

    /// What each lookup did, given the tallies of all the rows that counted.
    pub fn report(&self, tally: &Tally) -> IndexMap<String, LookupReport> {
        let report = |(id, definition): (usize, &Definition)| {
            let mut report = tally.report(id);
            let query = &self.queries[definition.query];
            if query.demand.lookups[0] == id {
                report.queries += query.loading_queries.load(Relaxed);
            }
            report.preload = query.outcome.get().cloned();
            (self.signatures()[id].name.clone(), report)
        };
        self.definitions.iter().enumerate().map(report).collect()
    }
}

impl Query {
    /// How it will answer calls, for `explain`.
    fn strategy(&self) -> String {
        let rows = self.demand.cache_rows.unwrap_or(DEFAULT_CACHE_ROWS);
        let hot = if self.demand.has_hot_keys { "the hot keys are preloaded, and " } else { "" };
        let by = match self.matcher().is_some_and(|matcher| matcher.range.is_some()) {
            true => "by key and interval",
            false => "by key",
        };
        let obstacle = self
            .preload
            .as_ref()
            .err()
            .copied()
            .or(self.reads_destination.then_some("it reads a destination"));
        match (self.demand.cache, obstacle, self.reason_to_load()) {
            (Cache::None, Some(why), _)
                if self.statement.writes || !self.statement.footprint.deterministic =>
            {
                format!("none: a query for every call, because {why}")
            }
            (Cache::None, ..) => "none: a query for every call".into(),
            (Cache::Partial, ..) => format!("partial: {hot}each thread remembers its last {rows} answers"),
            (Cache::Full, Some(why), _) => {
                format!("full: cannot be preloaded because {why}, so it gets an unbounded partial cache")
            }
            (Cache::Auto, Some(why), _) => {
                format!("auto: {hot}a partial cache; it cannot be preloaded because {why}")
            }
            (Cache::Full, None, _) => format!("full: preloaded before the first row, {by}"),
            (Cache::Auto, None, Some(why)) => {
                format!("auto: preloaded before the first row, {by}, because {why}")
            }
            (Cache::Auto, None, None) => {
                format!("auto: {hot}a partial cache until it is cheaper to preload, {by}")
            }
        }
    }
}
