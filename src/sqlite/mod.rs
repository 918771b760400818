//! The databases of a run: connections, transactions, quoting and the SQLite form of values.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub(crate) use rusqlite::Connection;

use crate::data::{Kinds, Value};
use crate::job::{Job, Key, Values};
use crate::{Error, Result};

/// Every database that a job names, each opened once however its path is spelt.
pub(crate) struct Databases {}

/// One database file. If the job writes to it, it has a single connection, inside the run's transaction.
pub(crate) struct Database {}

/// A connection that may be shared between threads.
#[derive(Clone)]
pub(crate) struct Handle(Arc<Mutex<Connection>>);

impl Handle {
    pub fn lock(&self) -> MutexGuard<'_, Connection> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Tables, each as its database's canonical path and its name in lower case.
pub(crate) type Tables = BTreeSet<(PathBuf, String)>;

/// What a statement touches, through views, triggers and foreign keys too.
#[derive(Debug, Default, Clone)]
pub(crate) struct Footprint {
    pub reads: Tables,
    pub writes: Tables,
    pub deterministic: bool,
}

impl Databases {
    /// Opens the job's databases and begins a transaction on each. Dropping them undoes all that is
    /// not committed, and removes a file that this run created. A rehearsal creates no file.
    pub fn open(job: &Job, threads: usize, rehearsal: bool) -> Result<Self> {
        todo!()
    }

    /// The database at a path that the job names.
    pub fn get(&self, path: &Path) -> Arc<Database> {
        todo!()
    }

    pub fn any_written(&self) -> bool {
        todo!()
    }

    /// Opens a savepoint on every written database. Savepoints nest.
    pub fn savepoint(&self) -> Result<()> {
        todo!()
    }

    /// Ends the innermost savepoint, keeping or undoing its changes.
    pub fn release(&self, keep: bool) -> Result<()> {
        todo!()
    }

    /// Commits every written database. With `go_on`, a new transaction begins at once.
    pub fn commit(&self, go_on: bool) -> Result<()> {
        todo!()
    }
}

impl Database {
    /// The path as the job gives it, for messages.
    pub fn path(&self) -> &Path {
        todo!()
    }

    pub fn is_written(&self) -> bool {
        todo!()
    }

    /// The writer's connection if the job writes here; otherwise a read-only one on the run's snapshot.
    pub fn connect(&self) -> Result<Handle> {
        todo!()
    }

    pub fn footprint(&self, connection: &Connection, sql: &str) -> Result<Footprint> {
        todo!()
    }

    /// A row error for a violated constraint or a value that SQL refuses; otherwise a failure.
    pub fn error(&self, cause: rusqlite::Error) -> Error {
        todo!()
    }

    /// Runs the statements of `sql`, the value of `key`, with `$name` bound to the job's parameters.
    pub fn run_script(&self, job: &Job, key: Key, sql: &str) -> Result<()> {
        todo!()
    }
}

/// Prepares one statement of the user's, the value of `key`, and binds its `$name` parameters.
/// A mistake in it points into the job file.
pub(crate) fn prepare<'c>(
    connection: &'c Connection,
    job: &Job,
    key: Key,
    sql: &str,
) -> Result<rusqlite::Statement<'c>> {
    todo!()
}

/// The columns of a query, with the kinds that their declared types suggest.
pub(crate) fn columns(statement: &rusqlite::Statement) -> Vec<crate::data::Column> {
    todo!()
}

/// Binds a value in its SQLite form; `index` counts from 1. A decimal that would lose digits is a row error.
pub(crate) fn bind(statement: &mut rusqlite::Statement, index: usize, value: Value) -> Result<()> {
    todo!()
}

/// A value of a result row. Text that is not UTF-8 is a row error.
pub(crate) fn value<'r>(row: &'r rusqlite::Row, column: usize) -> Result<Value<'r>> {
    todo!()
}

/// The declared type for a new column whose values have these kinds; empty if they are mixed.
pub(crate) fn column_type(kinds: Kinds) -> &'static str {
    todo!()
}

/// A name as an SQL identifier.
pub(crate) fn quote(name: &str) -> String {
    todo!()
}
