//! SQLite tables as destinations.

use crate::Result;
use crate::data::{Column, RowBuffer};
use crate::job::{DestinationSpec, Job, Key};
use crate::sqlite::{Databases, Tables};

/// A destination table, written inside the run's transaction. It is `Send`.
pub(crate) struct Table {}

impl Table {
    /// Checks `spec`, which stands at `key` in the job, and creates the table if it is missing.
    /// `resuming` says that the rows already there are this load's own. `now` is the run's instant.
    pub fn open(
        job: &Job,
        key: Key,
        spec: &DestinationSpec,
        columns: &[Column],
        databases: &Databases,
        now: jiff::Timestamp,
        resuming: bool,
    ) -> Result<Self> {
        todo!()
    }

    /// The tables that writing changes, through triggers and foreign keys too.
    pub fn written(&self) -> &Tables {
        todo!()
    }

    /// Whether the order of writes to this table and to others can matter: it has triggers or foreign keys.
    pub fn is_entangled(&self) -> bool {
        todo!()
    }

    /// Does what comes before the first row and a rehearsal leaves out, such as emptying for `replace`.
    pub fn start(&mut self) -> Result<()> {
        todo!()
    }

    /// Writes all the rows, in order. A row error means that the table refused one of them: the caller
    /// then rolls back to its savepoint, calls `rolled_back`, and finds the row by writing them singly.
    pub fn write(&mut self, rows: &RowBuffer) -> Result<TableReport> {
        todo!()
    }

    /// Forgets what it knew of the table's rows: they were rolled back, or changed by a lookup or another output.
    pub fn rolled_back(&mut self) {
        todo!()
    }

    /// Does what comes after the last row and before the commit.
    pub fn finish(&mut self) -> Result<()> {
        todo!()
    }
}

/// What became of the rows sent to a table.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct TableReport {
    pub inserted: u64,
    pub updated: u64,
    pub unchanged: u64,
}
