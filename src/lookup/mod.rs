//! Named SQL lookups and their caches.

use std::sync::Arc;

use crate::Result;
use crate::data::{Arena, Column, Value};
use crate::job::Job;
use crate::sqlite::{Databases, Tables};

/// What a script needs to know of a lookup.
#[derive(Debug, Clone)]
pub(crate) struct Signature {
    pub name: String,
    /// How many arguments a call takes.
    pub arity: usize,
    /// With one column a call gives the bare value; with several, a `Value::Row` in this order.
    pub columns: Vec<Column>,
    /// Whether a call can change a database, through `create` or a fallback too.
    pub writes: bool,
}

/// How the script uses a lookup.
#[derive(Debug, Clone, Default)]
pub(crate) struct Usage {
    pub called: bool,
    /// Whether `lookup_all` is called on it.
    pub all_rows: bool,
    /// For each column, whether the script can read it. The others may be left null.
    pub columns: Vec<bool>,
}

/// The lookups of a run, and the preloaded tables that all threads share.
pub(crate) struct Catalog {}

impl Catalog {
    /// Loads `[tables]`, and prepares and checks every lookup. A lookup's id is its position in the job.
    pub fn prepare(job: &Arc<Job>, databases: &Arc<Databases>) -> Result<Self> {
        todo!()
    }

    pub fn signatures(&self) -> &[Signature] {
        todo!()
    }

    /// Chooses each lookup's strategy. `written` are the tables that the destinations change.
    pub fn plan(&mut self, usage: &[Usage], written: &Tables) -> Result<()> {
        todo!()
    }

    /// A called lookup that depends on the rows already sent to the destinations, if there is one.
    pub fn reader_of_destination(&self) -> Option<&str> {
        todo!()
    }

    /// Advice for `check`, such as the index that would help.
    pub fn advice(&self) -> Vec<String> {
        todo!()
    }

    /// Fills the caches that are loaded before the first row. `source_rows` is an estimate.
    pub fn preload(&self, source_rows: Option<u64>) -> Result<()> {
        todo!()
    }

    /// What each lookup did, given the tallies of all the rows that counted.
    pub fn report(&self, tally: &Tally) -> indexmap::IndexMap<String, LookupReport> {
        todo!()
    }
}

/// One thread's connections, caches and counts. A run that writes through a lookup, keeps state or
/// reads its own destination has just one, which passes from thread to thread.
pub(crate) struct Lookups {}

impl Lookups {
    pub fn new(catalog: &Catalog) -> Result<Self> {
        todo!()
    }

    /// `lookup(name, args…)`. `None` means that the row is to be skipped (`on_miss = "skip"`).
    pub fn first<'a>(
        &mut self,
        catalog: &'a Catalog,
        id: usize,
        args: &[Value<'a>],
        arena: &'a Arena,
    ) -> Result<Option<Value<'a>>> {
        todo!()
    }

    /// `lookup_all(name, args…)`.
    pub fn all<'a>(
        &mut self,
        catalog: &'a Catalog,
        id: usize,
        args: &[Value<'a>],
        arena: &'a Arena,
    ) -> Result<Option<Value<'a>>> {
        todo!()
    }

    /// A hint, given once for each chunk, of the arguments that its rows are likely to pass to `id`.
    pub fn anticipate<'a>(
        &mut self,
        catalog: &Catalog,
        id: usize,
        calls: impl ExactSizeIterator<Item = impl Iterator<Item = Value<'a>>>,
    ) {
    }

    /// Ends a source row, keeping or undoing what its lookups wrote. Free when they wrote nothing.
    #[inline]
    pub fn end_row(&mut self, catalog: &Catalog, keep: bool) -> Result<()> {
        todo!()
    }

    /// Rows were written to the destinations.
    pub fn destinations_changed(&mut self, catalog: &Catalog) {
        todo!()
    }

    /// The caller rolled the databases back to a savepoint of its own.
    pub fn rolled_back(&mut self, catalog: &Catalog) {
        todo!()
    }

    /// The counts since the last call.
    pub fn take_tally(&mut self) -> Tally {
        todo!()
    }
}

/// Counts for all lookups over some rows.
#[derive(Debug, Default)]
pub(crate) struct Tally {}

impl Tally {
    pub fn add(&mut self, other: Tally) {
        todo!()
    }
}

/// What one lookup did in a run. `Display` gives its part of the summary.
#[derive(Debug, Clone, Default, serde::Serialize)]
pub struct LookupReport {
    pub calls: u64,
    pub cache_hits: u64,
    pub queries: u64,
    pub not_found: u64,
}

impl std::fmt::Display for LookupReport {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        todo!()
    }
}
