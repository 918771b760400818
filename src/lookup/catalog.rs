//! The lookups of a run: what is checked and chosen before the first row, and shared after it.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use indexmap::IndexMap;

use super::Signature;
use super::Usage;
use super::budget::Budget;
use super::definition::{self, Definition, chain};
use super::file_tables::{self, FileTables};
use super::memory::Memory;
use super::memory::forecast;
use super::query::{Demand, Query};
use super::report::{LookupPlan, LookupReport, Tally};
use crate::Result;
use crate::job::{Cache, Job};
use crate::sqlite::{Database, Databases, Handle, Tables, mentions, tokens};

/// The lookups of a run, and the preloaded tables that all threads share.
pub(crate) struct Catalog {
    pub(super) job: Arc<Job>,
    pub(super) databases: Arc<Databases>,
    pub(super) definitions: Vec<Definition>,
    pub(super) queries: Vec<Query>,
    pub(super) budget: Budget,
    /// The lookups' databases, each with a connection for the work before the first row.
    pub(super) sites: Vec<(Arc<Database>, Handle)>,
    file_tables: FileTables,
    signatures: Vec<Signature>,
    readers_of_destination: Vec<usize>,
    source_rows: AtomicU64,
    pub(super) threads: AtomicU64,
}

impl Catalog {
    /// Loads `[tables]`, and prepares and checks every lookup. A lookup's id is its position in the job.
    pub fn prepare(job: &Arc<Job>, databases: &Arc<Databases>) -> Result<Self> {
        let file_tables = FileTables::load(job, databases)?;
        definition::check_cache_files(
            job,
            databases.files().chain(file_tables.sources.iter().map(|path| &**path)),
        )?;
        let nowhere = Arc::new(Database::empty(job));
        let (mut sites, mut definitions) = (Vec::<(Arc<Database>, Handle)>::new(), Vec::new());
        for (name, spec) in &job.lookups {
            let path = job.database_of(&spec.database);
            let database = path.map_or(nowhere.clone(), |path| databases.get(path));
            let site =
                sites.iter().position(|(known, _)| Arc::ptr_eq(known, &database)).unwrap_or(sites.len());
            if site == sites.len() {
                let handle = file_tables.connect(&database)?;
                file_tables::check_names(job, &database, &handle.lock())?;
                sites.push((database.clone(), handle));
            }
            let prepared = Definition::prepare(job, name, spec, site, (&database, &sites[site].1.lock()));
            definitions.push(prepared.map_err(|error| match path {
                None if error.message().starts_with("no such table") => {
                    error.remedy("the job names no `database`")
                }
                _ => error,
            })?);
        }
        Ok(Self {
            signatures: definition::link(job, &mut definitions)?,
            job: job.clone(),
            databases: databases.clone(),
            definitions,
            queries: Vec::new(),
            budget: Budget::new(job.memory.as_u64()),
            sites,
            file_tables,
            readers_of_destination: Vec::new(),
            source_rows: AtomicU64::new(0),
            threads: AtomicU64::new(0),
        })
    }

    pub fn signatures(&self) -> &[Signature] {
        &self.signatures
    }

    /// The files of `[tables]`, which no output may replace.
    pub fn files(&self) -> &[PathBuf] {
        &self.file_tables.sources
    }

    /// A connection that sees the database at `path`, if one is given, and the job's `[tables]`.
    pub fn connect(&self, path: Option<&Path>) -> Result<(Arc<Database>, Handle)> {
        let database =
            path.map_or_else(|| Arc::new(Database::empty(&self.job)), |path| self.databases.get(path));
        Ok((database.clone(), self.file_tables.connect(&database)?))
    }

    /// A connection for one more thread to each of the lookups' databases.
    pub(super) fn connect_sites(&self) -> Result<Vec<Handle>> {
        self.sites.iter().map(|(database, _)| self.file_tables.connect(database)).collect()
    }

    /// Chooses each lookup's strategy. `written` are the tables that the destinations change.
    pub fn plan(&mut self, usage: &[Usage], written: &Tables) -> Result<()> {
        let usage = self.through_fallbacks(usage);
        let called = || self.definitions.iter().enumerate().filter(|(id, _)| usage[*id].called);
        let writers = called().flat_map(|(_, definition)| definition.writers());
        let changed: Tables =
            writers.flat_map(|writer| &writer.footprint.writes).chain(written).cloned().collect();
        let sees_destination = |id: &usize| {
            let definition = &self.definitions[*id];
            let mut footprints =
                definition.writers().chain([&definition.statement.to]).map(|to| &to.footprint);
            footprints
                .any(|touched| !touched.reads.is_disjoint(written) || !touched.writes.is_disjoint(written))
        };
        self.readers_of_destination = called().map(|(id, _)| id).filter(sees_destination).collect();

        let mut demands: IndexMap<_, Demand> = IndexMap::new();
        for (id, (definition, spec)) in self.definitions.iter().zip(self.job.lookups.values()).enumerate() {
            let statement = &definition.statement.to;
            let text: Vec<&str> = tokens(&statement.sql).map(|(_, token)| token).collect();
            let alone = (spec.cache == Cache::None || statement.writes || !usage[id].called).then_some(id);
            let same = (definition.site, text, statement.arity, format!("{:?}", statement.params), alone);
            demands.entry(same).or_default().include(id, spec, &usage[id], definition.is_ordered);
        }
        for demand in demands.into_values().collect::<Vec<_>>() {
            let Definition { statement, site, .. } = &self.definitions[demand.lookups[0]];
            let mut query = Query::new(statement.to.clone(), demand, *site, &self.sites[*site].1.lock())?;
            let reads = &query.statement.footprint.reads;
            (query.is_changed, query.reads_destination) =
                (!reads.is_disjoint(&changed), !reads.is_disjoint(written));
            if self.job.tables.keys().any(|name| mentions(&query.statement.sql, name)) {
                query.origin = None;
                query.advice.retain(|index| !self.job.tables.keys().any(|name| mentions(index, name)));
            }
            for id in &query.demand.lookups {
                let definition = &mut self.definitions[*id];
                definition.query = self.queries.len();
                definition.is_direct =
                    definition.statement.picks.iter().copied().eq(0..query.statement.arity);
            }
            self.queries.push(query);
        }
        Ok(())
    }

    /// The usage of each lookup, with that of the lookups that fall back on it.
    fn through_fallbacks(&self, usage: &[Usage]) -> Vec<Usage> {
        let unused = |signature: &Signature| {
            let width = signature.columns.len();
            Usage { columns: vec![width == 1; width], ..Usage::default() }
        };
        let mut total: Vec<Usage> = self.signatures.iter().map(unused).collect();
        for (id, usage) in usage.iter().enumerate() {
            chain(&self.definitions, id).for_each(|reached| total[reached].include(usage));
        }
        total
    }

    /// A called lookup that depends on the rows already sent to the destinations, if there is one.
    pub fn reader_of_destination(&self) -> Option<&str> {
        self.readers_of_destination.first().map(|id| &*self.signatures[*id].name)
    }

    pub fn sees_destination(&self, id: usize) -> bool {
        self.readers_of_destination.contains(&id)
    }

    pub fn definition(&self, id: usize) -> &Definition {
        &self.definitions[id]
    }

    /// A lookup, then each one that a miss passes to.
    pub fn chain(&self, id: usize) -> impl Iterator<Item = (usize, &Definition)> {
        chain(&self.definitions, id).map(|id| (id, &self.definitions[id]))
    }

    /// Advice for `check`, such as the index that would help.
    pub fn advice(&self) -> Vec<String> {
        let mut advice = Vec::new();
        for query in &self.queries {
            let name = &self.signatures[query.demand.lookups[0]].name;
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
        let name = |id: &usize| self.signatures[*id].name.clone();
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

    /// Fills the caches that are loaded before the first row. `source_rows` is an estimate.
    pub fn preload(&self, source_rows: Option<u64>) -> Result<()> {
        let source_rows = source_rows.unwrap_or(0);
        self.source_rows.store(source_rows, Relaxed);
        for query in self.queries.iter().filter(|query| query.demand.usage.called) {
            let handle = &self.sites[query.site].1;

            let is_trifling =
                || !query.demand.has_hot_keys && forecast::is_trifling(query.load_cost(handle), source_rows);
            if query.can_load() && (query.reason_to_load().is_some() || is_trifling()) {
                query.load(&handle.lock(), &self.budget, !self.databases.is_rehearsal())?;
            }
            if query.demand.has_hot_keys && query.demand.cache != Cache::None && query.table.get().is_none() {
                let (mut memory, mut hot) = (Memory::new(query, handle.clone()), Default::default());
                for id in &query.demand.lookups {
                    let place = || self.job.place(&["lookups", &self.signatures[*id].name, "preload"]);
                    if let Some(keys) = &self.definitions[*id].hot_keys {
                        memory.load_hot(self, query, keys, &mut hot).map_err(|error| error.at(place()))?;
                    }
                }
                query.outcome.get_or_init(|| format!("{} hot keys preloaded", hot.len()));
                query.hot.get_or_init(|| hot);
            }
        }
        Ok(())
    }

    /// Whether a lookup will pick its keys out of a table too large to load. The more of them a
    /// chunk holds, the more share a page.
    pub fn prefers_large_chunks(&self, source_rows: u64) -> bool {
        let cost = |query: &Query| query.load_cost(&self.sites[query.site].1);
        let mut hinted =
            self.queries.iter().filter(|query| query.takes_hints() && query.reason_to_load().is_none());
        hinted.any(|query| query.demand.usage.called && forecast::is_out_of_reach(cost(query), source_rows))
    }

    /// The source rows that each thread can expect; 0 if that is not known.
    pub(super) fn rows_per_thread(&self) -> u64 {
        self.source_rows.load(Relaxed) / self.threads.load(Relaxed).max(1)
    }

    /// How many rows to read for a call. One beyond the limit shows that there are too many.
    pub(super) fn rows_wanted(&self, all: bool) -> usize {
        if all { self.job.limits.array_size.saturating_add(1) } else { 1 }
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
            (self.signatures[id].name.clone(), report)
        };
        self.definitions.iter().enumerate().map(report).collect()
    }
}
