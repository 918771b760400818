//! SQLite tables as destinations.

mod dimension;
mod field;
mod index;
mod insert;
mod keyed;
mod record;
mod replace;
mod schema;
mod setup;
mod snapshot;
mod target;
#[cfg(test)]
mod tests;
mod upsert;

use std::sync::Arc;
use std::{fmt, ops};

use self::dimension::Dimension;
use self::insert::Inserter;
use self::replace::Replacement;
use self::setup::Setup;
use self::target::Target;
use self::upsert::Upsert;
use crate::data::{Arena, Column, RowBuffer, Value};
use crate::job::{DestinationSpec, Job, Key, TableMode};
use crate::sqlite::{Databases, Handle, Tables};
use crate::{Error, ErrorKind, Result};

/// A destination table, written inside the run's transaction.
pub(crate) struct Table {
    handle: Handle,
    target: Arc<Target>,
    mode: Mode,
    replacement: Option<Replacement>,
    written: Tables,
    arena: Arena,
}

enum Mode {
    Append(Inserter),
    Upsert(Box<Upsert>),
    Dimension(Box<Dimension>),
}

impl Table {
    /// Opens the table of `spec`, which stands at `key` in the job, and creates it if it is missing.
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
        let path = job.database_of(&spec.database);
        let database = databases.get(path.expect("the plan has checked that there is a database"));
        let handle = database.connect()?;
        let connection = handle.lock();
        let setup = Setup {
            job,
            key,
            spec,
            columns,
            databases,
            database: &database,
            connection: &connection,
            resuming,
        };
        setup.check_columns()?;
        if job.destination.commit_every.is_none() {
            crate::restart::refuse_unfinished(&database, &connection, setup.table())?;
        }
        let target = Arc::new(setup.target()?);
        let mode = match spec.mode.unwrap_or(TableMode::Append) {
            TableMode::Append | TableMode::Replace => {
                let inserter = Inserter::new(&target, setup.fields(&target, None)?);
                setup.require_filled(&target, &inserter.fields)?;
                Mode::Append(inserter)
            }
            TableMode::Upsert | TableMode::Update => Mode::Upsert(Upsert::new(&setup, &target)?.into()),
            TableMode::Dimension => Mode::Dimension(Dimension::new(&setup, &target, now)?.into()),
        };
        let replaces = spec.mode == Some(TableMode::Replace);
        let replacement = replaces.then(|| Replacement::new(&setup, &target)).transpose()?;

        let mut statements = match &mode {
            Mode::Append(inserter) => vec![inserter.statement()],
            Mode::Upsert(upsert) => upsert.statements(),
            Mode::Dimension(dimension) => dimension.keyed.statements(),
        };
        statements.extend(replacement.as_ref().map(Replacement::statement));
        let written = setup.written_by(&statements)?;
        // Appended pages are written once. Keys and indexes go back to pages all over the file.
        if target.schema.has_indexes || !spec.key.is_empty() {
            let kibibytes = (job.memory.as_u64() / 4 / 1024).clamp(2000, i32::MAX as u64);
            target.run(&connection, &format!("PRAGMA main.cache_size = -{kibibytes}"))?;
        }
        drop(connection);
        Ok(Self { handle, target, mode, replacement, written, arena: Arena::new() })
    }

    /// The tables that writing changes, through triggers and foreign keys too.
    pub fn written(&self) -> &Tables {
        &self.written
    }

    /// Whether the order of writes to this table and to others can matter: it has triggers or foreign keys.
    pub fn is_entangled(&self) -> bool {
        let schema = &self.target.schema;
        schema.has_triggers || schema.has_parents || !schema.children.is_empty()
    }

    /// Whether writing rows again, with no rollback, stops at the same refused row. A run that ends
    /// there needs no savepoint then, which would copy a page for each scattered update.
    pub fn is_replayable(&self) -> bool {
        matches!(&self.mode, Mode::Upsert(upsert) if upsert.judged_alone) && !self.is_entangled()
    }

    /// Does what comes before the first row, such as emptying for `replace`.
    pub fn start(&mut self) -> Result<()> {
        let connection = self.handle.lock();
        match (&mut self.mode, &self.replacement) {
            (Mode::Dimension(dimension), _) => dimension.start(&connection),
            (_, Some(replacement)) => replacement.start(&connection),
            _ => Ok(()),
        }
    }

    /// Writes all the rows, in order. A row error means that the table refused one of them, and may
    /// leave any of their changes behind, even for a single row. The caller then rolls back to its
    /// savepoint, calls `rolled_back`, and finds the row by writing them singly.
    pub fn write(&mut self, rows: &RowBuffer) -> Result<TableReport> {
        let connection = self.handle.lock();
        // Few rows are written one by one, so that a refusal can say which it was.
        let step = if rows.len() < insert::LONGEST_BATCH { 1 } else { rows.len() };
        let mut report = TableReport::default();
        for first in (0..rows.len()).step_by(step) {
            self.arena.reset();
            let (range, arena) = (first..first + step, &self.arena);
            let written = match &mut self.mode {
                Mode::Append(inserter) => inserter.append(&connection, rows, range, arena),
                Mode::Upsert(upsert) => upsert.write(&connection, rows, range, arena),
                Mode::Dimension(dimension) => dimension.write(&connection, rows, range, arena),
            };
            report += written.map_err(|error| self.refusal(error, (step == 1).then(|| rows.row(first))))?;
        }
        Ok(report)
    }

    #[cold]
    fn refusal<'a>(&self, error: Error, row: Option<impl Iterator<Item = Value<'a>>>) -> Error {
        const SHOWN: usize = 12;
        let Some(row) = row.filter(|_| error.kind() == ErrorKind::Row) else {
            return error.during(format_args!("writing to {}", self.target));
        };
        let assigned = self.target.outputs.iter().zip(row).filter(|(_, value)| *value != Value::Unassigned);
        let mut values: Vec<_> =
            assigned.map(|(name, value)| format!("{name} = {}", value.quoted())).collect();
        if values.len() > SHOWN {
            values.splice(SHOWN.., ["…".into()]);
        }
        error.during(format_args!("{} refused the row ({})", self.target, values.join(", ")))
    }

    /// Must follow every rollback to a savepoint, once that savepoint is released.
    /// The table finds out for itself whether a lookup or another output can change its rows.
    pub fn rolled_back(&mut self) {
        match &mut self.mode {
            Mode::Append(_) => {}
            Mode::Upsert(upsert) => upsert.keyed.rolled_back(&self.handle.lock()),
            Mode::Dimension(dimension) => dimension.rolled_back(&self.handle.lock()),
        }
    }

    /// Does what comes after the last row and before the commit.
    pub fn finish(&mut self) -> Result<()> {
        let connection = self.handle.lock();
        match (&mut self.mode, &self.replacement) {
            (Mode::Upsert(upsert), _) => upsert.keyed.finish(&connection),
            (Mode::Dimension(dimension), _) => dimension.finish(&connection),
            (Mode::Append(_), Some(replacement)) => replacement.finish(&connection),
            (Mode::Append(_), None) => Ok(()),
        }
    }
}

/// What became of the rows sent to a table. A new version in a dimension counts as inserted.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct TableReport {
    pub inserted: u64,
    pub updated: u64,
    pub unchanged: u64,
}

impl TableReport {
    const INSERTED: Self = Self { inserted: 1, updated: 0, unchanged: 0 };
    const UPDATED: Self = Self { inserted: 0, updated: 1, unchanged: 0 };
    const UNCHANGED: Self = Self { inserted: 0, updated: 0, unchanged: 1 };
}

impl ops::AddAssign for TableReport {
    fn add_assign(&mut self, other: Self) {
        self.inserted += other.inserted;
        self.updated += other.updated;
        self.unchanged += other.unchanged;
    }
}

impl fmt::Display for TableReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} inserted, {} updated, {} unchanged", self.inserted, self.updated, self.unchanged)
    }
}
