//! Finds, updates and inserts a table's rows by key: what `upsert`, `update` and `dimension` share.
//!
//! A row that was found holds a value for each field, the key's first, and then the row's identity.

use std::sync::Arc;

use rusqlite::CachedStatement;
use rusqlite::types::ValueRef;

use super::field::{Cell, Field};
use super::index::Scaffold;
use super::insert::Inserter;
use super::setup::Setup;
use super::snapshot::{AHEAD, Snapshot};
use super::target::{Target, list};
use crate::data::{Arena, RowBuffer};
use crate::sqlite::{Connection, quote};
use crate::{Error, Result};

/// The snapshot is loaded after one query for so many rows. A query costs as much as loading about
/// 16 rows, but a source that has come this far is likely to go on.
const ROWS_PER_QUERY: usize = 100;
/// The queries that are made before the table is even counted.
const FREE_QUERIES: usize = 64;

pub(super) struct Keyed {
    target: Arc<Target>,
    inserter: Inserter,
    keys: usize,
    width: usize,
    scan: String,
    /// The query for a key, to which more conditions can be added.
    pub select: String,
    find: String,
    update: String,
    index: Scaffold,
    /// Whether an index of the table's own serves the key.
    indexed: bool,
    /// Whether nothing else changes the table.
    alone: bool,
    /// Absent once it outgrows its budget, or the table is not alone.
    snapshot: Option<Snapshot>,
    queries: usize,
    count: Option<usize>,
    /// With `commit_every`, other programs can write between two commits, which changes this number.
    data_version: Option<i64>,
}

impl Keyed {
    /// `order` is the field by which the first row of a key is the greatest, and the SQL that says so.
    pub fn new(
        setup: &Setup,
        target: &Arc<Target>,
        fields: Vec<Field>,
        order: Option<(usize, &str)>,
    ) -> Result<Self> {
        let (table, schema, keys) = (&target.sql_name, &target.schema, setup.spec.key.len());
        if schema.kind != "table" || schema.identity.is_empty() {
            return Err(setup
                .mistake("mode", format!("`{}` is not an ordinary table with rows to update", schema.name))
                .remedy("name the table behind it, or use `mode = \"append\"`"));
        }
        let names: Vec<_> = fields.iter().map(|field| quote(&field.name)).collect();
        let equal = |names: &[String]| names.iter().map(|name| format!("{name} = ?")).collect::<Vec<_>>();
        let scan = format!("SELECT {} FROM {table}", list(names.iter().chain(&schema.identity)));
        let select = format!("{scan} WHERE {}", equal(&names[..keys]).join(" AND "));
        let (verb, identity) = (target.on_conflict(), equal(&schema.identity).join(" AND "));
        let update = format!("UPDATE{verb} {table} SET {} WHERE {identity}", list(equal(&names[keys..])));

        let rank = order.map(|(field, _)| field);
        let indexed: Vec<_> = (0..keys).chain(rank).map(|field| fields[field].name.as_str()).collect();
        let keyed_outputs = setup.job.destinations().filter(|(_, spec)| !spec.key.is_empty()).count();
        // A quarter is for pages, and the rest for lookups and sorts.
        let budget = setup.job.memory.as_u64() as usize / 2 / keyed_outputs.max(1);
        let alone = !schema.is_self_dependent() && !setup.is_shared(target)?;
        let commits = setup.job.destination.commit_every;
        let failed = |cause| target.database.failure(cause);
        Ok(Self {
            target: target.clone(),
            keys,
            width: fields.len() + schema.identity.len(),
            find: format!("{select} {}", order.map_or("", |(_, sql)| sql)),
            index: Scaffold::new("main", &schema.name, &indexed),
            indexed: is_indexed(setup.connection, &select, keys).map_err(failed)?,
            alone,
            snapshot: alone.then(|| Snapshot::new(&fields[..keys], rank, budget)),
            queries: 0,
            count: None,
            data_version: commits.map(|_| data_version(setup.connection)).transpose().map_err(failed)?,
            inserter: Inserter::new(target, fields),
            scan,
            select,
            update,
        })
    }

    pub fn fields(&self) -> &[Field] {
        &self.inserter.fields
    }

    /// The insert, and the update unless there is nothing but the key to set.
    pub fn statements(&self) -> Vec<&str> {
        let update = (self.fields().len() > self.keys).then_some(self.update.as_str());
        std::iter::once(self.inserter.statement()).chain(update).collect()
    }

    pub fn session<'s, 'a>(
        &'s mut self,
        connection: &'s Connection,
        arena: &'a Arena,
    ) -> Result<Session<'s, 'a>> {
        if let Some(known) = self.data_version
            && known != data_version(connection).map_err(|cause| self.target.database.failure(cause))?
        {
            (self.alone, self.snapshot, self.data_version) = (false, None, None);
        }
        Ok(Session { keyed: self, connection, arena, key: Vec::new(), pending: Vec::new(), update: None })
    }

    /// Loads the snapshot once that is cheaper than going on with queries.
    fn consider_loading(&mut self, connection: &Connection) -> rusqlite::Result<()> {
        let Some(snapshot) = self.snapshot.as_mut().filter(|snapshot| !snapshot.is_loaded()) else {
            return Ok(());
        };
        self.queries += 1;
        if self.indexed && self.queries < FREE_QUERIES {
            return Ok(());
        }
        let count = match self.count {
            Some(count) => count,
            None => {
                let query = format!("SELECT count(*) FROM {}", self.target.sql_name);
                *self.count.insert(connection.query_row(&query, [], |row| row.get::<_, i64>(0))? as usize)
            }
        };
        if !self.indexed || self.queries * ROWS_PER_QUERY >= count {
            snapshot.load(connection.prepare(&self.scan)?.raw_query(), self.width, count)?;
            self.snapshot.take_if(|snapshot| !snapshot.is_loaded());
        }
        Ok(())
    }

    pub fn rolled_back(&mut self, connection: &Connection) {
        self.index.rolled_back(connection);
    }

    pub fn finish(&mut self, connection: &Connection) -> Result<()> {
        self.snapshot = None;
        self.index.remove(connection, &self.target)
    }
}

/// Whether SQLite's plan for `select` searches by the whole key, or by the rowid among it.
fn is_indexed(connection: &Connection, select: &str, keys: usize) -> rusqlite::Result<bool> {
    let mut plan = connection.prepare(&format!("EXPLAIN QUERY PLAN {select}"))?;
    let step: String = plan.raw_query().next()?.map_or(Ok(String::new()), |step| step.get(3))?;
    Ok(step.ends_with("(rowid=?)") || step.matches("=?").count() >= keys && !step.contains("ANY("))
}

fn data_version(connection: &Connection) -> rusqlite::Result<i64> {
    connection.prepare_cached("PRAGMA data_version")?.query_row([], |row| row.get(0))
}

/// Which of a key's rows are wanted.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Take {
    First,
    All,
}

/// The work on some rows, one key at a time. Inserts in a row are held back and sent together.
pub(super) struct Session<'s, 'a> {
    keyed: &'s mut Keyed,
    pub connection: &'s Connection,
    pub arena: &'a Arena,
    pub key: Vec<ValueRef<'a>>,
    pending: Vec<Cell<'a>>,
    update: Option<CachedStatement<'s>>,
}

impl<'a> Session<'_, 'a> {
    /// The number of values in a row that was found.
    pub fn width(&self) -> usize {
        self.keyed.width
    }

    /// Whether what is known of the table stays true until this output changes it.
    pub fn is_alone(&self) -> bool {
        self.keyed.alone
    }

    /// Reads a row into `cells`. Its key is the one that the other calls work on.
    pub fn read(&mut self, rows: &'a RowBuffer, row: usize, cells: &mut Vec<Cell<'a>>) -> Result<()> {
        if let Some(snapshot) = &self.keyed.snapshot
            && row.is_multiple_of(AHEAD)
            && row + AHEAD <= rows.len()
        {
            snapshot.anticipate(rows, row, self.arena);
        }
        cells.clear();
        for field in self.keyed.fields() {
            cells.push(field.cell(rows, row, self.arena)?);
        }
        self.key.clear();
        for (field, cell) in self.keyed.fields()[..self.keyed.keys].iter().zip(&*cells) {
            let value = cell.filter(|value| !matches!(value, ValueRef::Null));
            self.key.push(value.ok_or_else(|| Error::row(format!("its key `{}` is null", field.name)))?);
        }
        Ok(())
    }

    /// Fills `found` with the key's first row, or all its rows.
    pub fn find(&mut self, take: Take, found: &mut Vec<ValueRef<'a>>) -> Result<()> {
        let keyed = &mut *self.keyed;
        keyed.consider_loading(self.connection).map_err(|cause| keyed.target.database.failure(cause))?;
        found.clear();
        match &keyed.snapshot {
            Some(snapshot) if snapshot.find(&self.key, take == Take::All, self.arena, found) => Ok(()),
            _ => self.query(None, take, found),
        }
    }

    /// As `find`, but asks SQLite, maybe with a query that adds one more argument to the key.
    pub fn query(
        &mut self,
        narrower: Option<(&str, ValueRef)>,
        take: Take,
        found: &mut Vec<ValueRef<'a>>,
    ) -> Result<()> {
        self.flush()?;
        let keyed = &mut *self.keyed;
        if !keyed.indexed {
            keyed.index.build(self.connection, &keyed.target)?;
        }
        found.clear();
        let (sql, argument) = narrower.unzip();
        let mut run = || {
            let mut statement = self.connection.prepare_cached(sql.unwrap_or(&keyed.find))?;
            let mut rows = statement.query(rusqlite::params_from_iter(self.key.iter().chain(&argument)))?;
            while (take == Take::All || found.is_empty())
                && let Some(row) = rows.next()?
            {
                for column in 0..keyed.width {
                    found.push(keep(row.get_ref(column)?, self.arena));
                }
            }
            Ok(())
        };
        run().map_err(|cause| keyed.target.database.error(cause))
    }

    /// Rewrites a row that was found with the values that it has now.
    pub fn update(&mut self, row: &[ValueRef]) -> Result<()> {
        self.flush()?;
        self.mark();
        let Keyed { target, update, keys, .. } = &*self.keyed;
        let failed = |cause| target.database.error(cause);
        let statement = match &mut self.update {
            Some(statement) => statement,
            none => none.insert(self.connection.prepare_cached(update).map_err(failed)?),
        };
        for (position, value) in row[*keys..].iter().enumerate() {
            statement.raw_bind_parameter(position + 1, value).map_err(failed)?;
        }
        target.change(self.connection, statement)
    }

    pub fn insert(&mut self, cells: &[Cell<'a>]) {
        self.mark();
        self.pending.extend_from_slice(cells);
    }

    fn mark(&mut self) {
        self.keyed.snapshot.take_if(|snapshot| {
            snapshot.mark(&self.key);
            !snapshot.fits()
        });
    }

    /// Sends the inserts that were held back. It must be the session's last call.
    pub fn flush(&mut self) -> Result<()> {
        self.keyed.inserter.drain(self.connection, &mut self.pending)
    }
}

/// A copy of a value that outlives the statement that it came from.
pub(super) fn keep<'a>(value: ValueRef, arena: &'a Arena) -> ValueRef<'a> {
    match value {
        ValueRef::Null => ValueRef::Null,
        ValueRef::Integer(number) => ValueRef::Integer(number),
        ValueRef::Real(number) => ValueRef::Real(number),
        ValueRef::Text(text) => ValueRef::Text(arena.alloc_slice_copy(text)),
        ValueRef::Blob(blob) => ValueRef::Blob(arena.alloc_slice_copy(blob)),
    }
}
