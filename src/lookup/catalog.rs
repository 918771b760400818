//! The lookups of a run: what is checked and chosen before the first row, and shared after it.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use indexmap::IndexMap;

use super::budget::Budget;
use super::definition::{self, Definition, chain};
use super::file_tables::{self, FileTables};
use super::memory::{self, forecast};
use super::query::{Demand, Query};
use super::{Signature, Usage};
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
    sites: Vec<Site>,
    file_tables: FileTables,
    signatures: Vec<Signature>,
    readers_of_destination: Vec<usize>,
    source_rows: AtomicU64,
    pub(super) threads: AtomicU64,
}

/// A database that lookups use.
struct Site {
    database: Arc<Database>,
    /// A connection for the work before the first row.
    handle: Handle,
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
        let (mut sites, mut definitions) = (Vec::<Site>::new(), Vec::new());
        for (name, spec) in &job.lookups {
            let path = job.database_of(&spec.database);
            let database = path.map_or(nowhere.clone(), |path| databases.get(path));
            let site =
                sites.iter().position(|site| Arc::ptr_eq(&site.database, &database)).unwrap_or(sites.len());
            if site == sites.len() {
                let handle = file_tables.connect(&database)?;
                file_tables::check_names(job, &database, &handle.lock())?;
                sites.push(Site { database: database.clone(), handle });
            }
            let prepared = Definition::prepare(job, name, spec, site, &database, &sites[site].handle.lock());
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
        self.sites.iter().map(|site| self.file_tables.connect(&site.database)).collect()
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
                definition.writers().chain([&definition.statement]).map(|statement| &statement.footprint);
            footprints
                .any(|touched| !touched.reads.is_disjoint(written) || !touched.writes.is_disjoint(written))
        };
        self.readers_of_destination = called().map(|(id, _)| id).filter(sees_destination).collect();

        for demand in self.demands(&usage) {
            let Definition { statement, site, .. } = &self.definitions[demand.lookups[0]];
            let mut query = Query::new(statement.clone(), demand, *site, &self.sites[*site].handle.lock())?;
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
                definition.is_direct = definition.picks.iter().copied().eq(0..query.statement.arity);
            }
            self.queries.push(query);
        }
        Ok(())
    }

    /// Groups the lookups that can share a cache: those with the same statement on the same database.
    fn demands(&self, usage: &[Usage]) -> Vec<Demand> {
        let mut demands: IndexMap<_, Demand> = IndexMap::new();
        for (id, (definition, spec)) in self.definitions.iter().zip(self.job.lookups.values()).enumerate() {
            let statement = &definition.statement;
            let text: Vec<&str> = tokens(&statement.sql).map(|(_, token)| token).collect();
            let alone = (spec.cache == Cache::None || statement.writes || !usage[id].called).then_some(id);
            let same = (definition.site, text, statement.arity, format!("{:?}", statement.params), alone);
            demands.entry(same).or_default().include(id, spec, &usage[id], definition.is_ordered);
        }
        demands.into_values().collect()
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

    /// Fills the caches that are loaded before the first row. `source_rows` is an estimate.
    pub fn preload(&self, source_rows: Option<u64>) -> Result<()> {
        let source_rows = source_rows.unwrap_or(0);
        self.source_rows.store(source_rows, Relaxed);
        for query in self.queries.iter().filter(|query| query.demand.usage.called) {
            let handle = &self.sites[query.site].handle;
            let is_trifling =
                || !query.demand.has_hot_keys && forecast::is_trifling(query.load_cost(handle), source_rows);
            if query.can_load() && (query.reason_to_load().is_some() || is_trifling()) {
                query.load(&handle.lock(), &self.budget, !self.databases.is_rehearsal())?;
            }
            if query.demand.has_hot_keys && query.demand.cache != Cache::None && query.table.get().is_none() {
                memory::load_hot_keys(self, query, handle)?;
            }
        }
        Ok(())
    }

    /// Whether a lookup will pick its keys out of a table too large to load. The more of them a
    /// chunk holds, the more share a page.
    pub fn prefers_large_chunks(&self, source_rows: u64) -> bool {
        let cost = |query: &Query| query.load_cost(&self.sites[query.site].handle);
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
}
