//! A statement with its strategy, and the caches that all threads share for it.

use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use bytesize::ByteSize;
use foldhash::HashMap;

use super::Usage;
use super::answer::Answer;
use super::budget::Budget;
use super::indexes;
use super::memory::forecast;
use super::memory::sweep::Sweep;
use super::preload::matcher::Matcher;
use super::preload::shape::Obstacle;
use super::preload::{Preload, is_scan};
use super::statement::{Statement, Wanted};
use super::table::{Table, cache_file, load};
use crate::Result;
use crate::job::{Cache, LookupSpec, OnMany};
use crate::report::counted;
use crate::sqlite::{Connection, Handle};

pub const DEFAULT_CACHE_ROWS: usize = 100_000;

/// What the lookups that share a statement ask of it, together.
#[derive(Default)]
pub struct Demand {
    /// The lookups, by id.
    pub lookups: Vec<usize>,
    pub usage: Usage,
    pub cache: Cache,
    pub cache_rows: Option<usize>,
    pub cache_file: Option<PathBuf>,
    /// Whether it matters that a second row matches.
    pub peek: bool,
    pub has_hot_keys: bool,
}

impl Demand {
    pub fn include(&mut self, id: usize, spec: &LookupSpec, usage: &Usage, is_ordered: bool) {
        if self.lookups.is_empty() {
            (self.usage, self.cache) = (usage.clone(), spec.cache);
        }
        self.lookups.push(id);
        self.usage.include(usage);
        if spec.cache == Cache::Full || self.cache == Cache::Partial {
            self.cache = spec.cache;
        }
        self.cache_rows = self.cache_rows.max(spec.cache_rows.map(usize::from));
        self.cache_file = self.cache_file.take().or(spec.cache_file.clone());
        self.peek |= usage.all_rows || spec.on_many == OnMany::Reject || !is_ordered;
        self.has_hot_keys |= spec.preload.is_some();
    }
}

pub struct Query {
    pub statement: Statement,
    pub demand: Demand,
    pub site: usize,
    /// The steps of SQLite's plan for one call.
    pub plan: Vec<String>,
    /// Whether a call reads a whole table.
    pub scans: bool,
    /// The CREATE INDEX statements that would prevent that.
    pub advice: Vec<String>,
    pub preload: Result<Preload, Obstacle>,
    /// Whether the run may change its answers.
    pub is_changed: bool,
    /// Whether writing to the destinations may.
    pub reads_destination: bool,
    /// What tells this table from any other, if it can be kept in a file.
    pub origin: Option<String>,

    pub table: OnceLock<Table>,
    /// The answers for the keys that `preload` selects.
    pub hot: OnceLock<HashMap<Box<[u8]>, Answer>>,
    /// The queries that filled those two.
    pub loading_queries: AtomicU64,
    pub sweep: Sweep,
    /// How the attempt to load the table ended.
    pub outcome: OnceLock<String>,
    /// Set once that attempt is over. Other threads wait here while it runs.
    attempt: OnceLock<()>,
    load_cost: OnceLock<f64>,
    batch_works: OnceLock<bool>,
}

impl Query {
    pub fn new(
        statement: Statement,
        mut demand: Demand,
        site: usize,
        connection: &Connection,
    ) -> Result<Self> {
        let plan = statement.plan(connection, &statement.sql)?;
        let preload = match (statement.writes, statement.footprint.deterministic) {
            (true, _) => Err("it writes"),
            (_, false) => Err("its SQL is not deterministic"),
            _ => Preload::of(&statement, &plan, &demand.usage.columns, connection),
        };
        if statement.writes || !statement.footprint.deterministic {
            demand.cache = Cache::None;
        }
        let scans = statement.arity > 0 && plan.iter().any(|step| is_scan(step));
        let origin = statement.database.stamp().zip(preload.as_ref().ok()).map(|(stamp, preload)| {
            let Usage { all_rows, columns, .. } = &demand.usage;
            format!("{stamp} {:?}", (&statement.sql, &preload.sql, &statement.params, all_rows, columns))
        });
        Ok(Self {
            advice: if scans {
                indexes::advise(&statement, preload.as_ref().ok(), connection)
            } else {
                Vec::new()
            },
            statement,
            demand,
            site,
            plan,
            scans,
            preload,
            is_changed: false,
            reads_destination: false,
            origin,
            table: OnceLock::new(),
            hot: OnceLock::new(),
            loading_queries: AtomicU64::new(0),
            sweep: Sweep::default(),
            outcome: OnceLock::new(),
            attempt: OnceLock::new(),
            load_cost: OnceLock::new(),
            batch_works: OnceLock::new(),
        })
    }

    #[inline]
    pub fn width(&self) -> usize {
        self.statement.columns.len()
    }

    #[inline]
    pub fn matcher(&self) -> Option<&Matcher> {
        self.preload.as_ref().ok().map(|preload| &preload.matcher)
    }

    /// The preloaded table, if nothing that the run writes can outdate it.
    #[inline(always)]
    pub fn lasting_table(&self) -> Option<&Table> {
        self.table.get().filter(|_| !self.is_changed)
    }

    /// The table that it reads, if its answers are single rows of just one.
    pub fn table_name(&self) -> Option<&str> {
        let preload = self.preload.as_ref().ok().filter(|preload| preload.row_by_row)?;
        preload.index.as_ref().map(|(table, _)| &**table)
    }

    pub fn wanted(&self, rows: usize) -> Wanted<'_> {
        Wanted { columns: &self.demand.usage.columns, rows, peek: self.demand.peek }
    }

    /// How many answers a thread remembers at first.
    pub fn capacity(&self) -> usize {
        match (self.demand.cache, self.demand.cache_rows) {
            (Cache::Full, _) => usize::MAX,
            (Cache::Auto, None) if self.scans => usize::MAX,
            (_, rows) => rows.unwrap_or(DEFAULT_CACHE_ROWS),
        }
    }

    /// Whether a table may yet be loaded.
    #[inline]
    pub fn can_load(&self) -> bool {
        matches!(self.demand.cache, Cache::Auto | Cache::Full)
            && self.preload.is_ok()
            && !self.reads_destination
            && self.attempt.get().is_none()
    }

    /// Whether it may fetch the answers for a chunk ahead of its calls. The script may never make some
    /// of those, so a query whose work has no bound is left out.
    pub fn takes_hints(&self) -> bool {
        let is_preloaded = self.table.get().is_some() || self.hot.get().is_some();
        self.statement.arity > 0
            && self.demand.cache == Cache::Auto
            && self.demand.cache_rows.is_none()
            && !self.is_changed
            && !self.scans
            && !is_preloaded
    }

    /// The statement for many keys at once, if SQLite plans each key in it as it does the lookup.
    pub fn batch(&self, connection: &Connection) -> Option<&str> {
        let sql = self.preload.as_ref().ok()?.batch.as_deref()?;
        let is_alike = |plan: Vec<String>| plan.last() == self.plan.first();
        self.batch_works
            .get_or_init(|| self.statement.plan(connection, sql).is_ok_and(is_alike))
            .then_some(sql)
    }

    /// Why the table is loaded whatever the size of the source, if it is.
    pub fn reason_to_load(&self) -> Option<&'static str> {
        let reasons = [
            (self.demand.cache == Cache::Full, "cache = \"full\""),
            (self.demand.cache_file.is_some(), "it has a cache_file"),
            (self.scans, "no index serves it"),
        ];
        reasons.iter().find(|(holds, _)| *holds).map(|(_, reason)| *reason)
    }

    pub fn load_cost(&self, handle: &Handle) -> f64 {
        *self.load_cost.get_or_init(|| {
            let rows = forecast::estimate_rows(&handle.lock(), &self.statement.footprint.reads);
            let rows = rows.unwrap_or(f64::INFINITY);
            // SQL that cannot be preloaded still has a size, which says whether its keys are sparse.
            forecast::load_cost(rows, self.preload.as_ref().ok())
        })
    }

    /// Loads the table, or waits for the thread that has begun to. Calls go on if it cannot be loaded:
    /// whatever is wrong with a row is then an error only for its own key.
    pub fn load(&self, connection: &Connection, budget: &Budget, may_save: bool) -> Result<()> {
        let mut saved = Ok(());
        if let Ok(preload) = &self.preload {
            self.attempt.get_or_init(|| saved = self.try_load(preload, connection, budget, may_save));
        }
        saved
    }

    fn try_load(
        &self,
        preload: &Preload,
        connection: &Connection,
        budget: &Budget,
        may_save: bool,
    ) -> Result<()> {
        let file = self.demand.cache_file.as_deref().zip(self.origin.as_deref());
        let kept = file.and_then(|(path, origin)| cache_file::read(path, origin));
        let was_kept = kept.is_some();
        let loaded = match kept {
            Some(table) => budget.take(table.bytes).then_some(table).ok_or_else(load::too_large),
            None => {
                self.loading_queries.fetch_add(1, Relaxed);
                let load = || load::load(&self.statement, preload, &self.demand.usage, connection, budget);
                self.statement.database.in_one_pass(connection, load)
            }
        };
        let outcome = match loaded {
            Ok(table) => {
                if let Some((path, origin)) = file.filter(|_| may_save && !was_kept) {
                    cache_file::write(path, origin, &table)?;
                }
                let Table { rows, bytes, .. } = self.table.get_or_init(|| table);
                let from = if was_kept { " from the cache file" } else { "" };
                format!(
                    "{} preloaded{from} ({})",
                    counted(*rows as u64, "row", "rows"),
                    ByteSize(*bytes as u64).display().si()
                )
            }
            Err(error) => format!("not preloaded: {}", error.message()),
        };
        self.outcome.get_or_init(|| outcome);
        Ok(())
    }
}
