//! `[tables]`: files loaded once into a temporary database, which every lookup's connection attaches.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use sqlparser::ast::{Expr, visit_expressions};
use sqlparser::dialect::SQLiteDialect;
use sqlparser::parser::Parser;
use tempfile::{NamedTempFile, TempPath};

use super::indexes;
use crate::data::Arena;
use crate::job::{Job, SourceSpec};
use crate::read::{Chunk, Needs, Source};
use crate::sqlite::{self, Connection, Database, Databases, Handle, mentions, quote};
use crate::{Error, ErrorKind, Result};

/// The most values in one INSERT.
const BATCH_VALUES: usize = 256;

pub struct FileTables {
    file: Option<TempPath>,
    /// The files that were read.
    pub sources: Vec<std::path::PathBuf>,
}

fn failure(cause: impl std::fmt::Display) -> Error {
    Error::failure(format!("cannot load [tables] into a temporary database: {cause}"))
}

/// The column names in a query. They help to find a header that is not on the first line.
fn column_names(sql: &str) -> Vec<String> {
    let mut names = Vec::new();
    let _ = visit_expressions(&Parser::parse_sql(&SQLiteDialect {}, sql).unwrap_or_default(), |expr| {
        match expr {
            Expr::Identifier(name) => names.push(name.value.clone()),
            Expr::CompoundIdentifier(parts) => names.extend(parts.last().map(|name| name.value.clone())),
            _ => {}
        }
        ControlFlow::<()>::Continue(())
    });
    names
}

impl FileTables {
    pub fn load(job: &Job, databases: &Databases) -> Result<Self> {
        let mut tables = Self { file: None, sources: Vec::new() };
        if job.tables.is_empty() {
            return Ok(tables);
        }
        let file = NamedTempFile::new().map_err(failure)?.into_temp_path();
        let connection = Connection::open(&file).map_err(failure)?;
        connection
            .execute_batch("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA threads = 2; BEGIN")
            .map_err(failure)?;
        for (name, spec) in &job.tables {
            tables.fill(job, name, spec, databases, &connection)?;
        }
        connection.execute_batch("COMMIT").map_err(failure)?;
        tables.file = Some(file);
        Ok(tables)
    }

    fn fill(
        &mut self,
        job: &Job,
        name: &str,
        spec: &SourceSpec,
        databases: &Databases,
        connection: &Connection,
    ) -> Result<()> {
        let key = ["tables", name];
        let lookups =
            job.lookups.values().flat_map(|lookup| [Some(&lookup.sql), lookup.preload.as_ref()]).flatten();
        let users: Vec<&String> = lookups
            .chain(job.staged.iter().map(|staged| &staged.sql))
            .filter(|sql| mentions(sql, name))
            .collect();

        let spelt = users.iter().flat_map(|sql| column_names(sql)).collect();
        let source = Source::open(job, &key, spec, &Needs { names: spelt, rows: true }, databases)?;
        self.sources.extend_from_slice(source.files());

        let names: Vec<String> = source.columns().iter().map(|column| column.name.clone()).collect();
        let declared = source
            .columns()
            .iter()
            .map(|column| format!("{} {}", quote(&column.name), sqlite::column_type(column.likely)));
        let table = quote(name);
        connection
            .execute_batch(&format!("CREATE TABLE {table}({})", declared.collect::<Vec<_>>().join(", ")))
            .map_err(|cause| {
                let message = cause.to_string();
                let message = message.split(" in CREATE TABLE").next().unwrap_or_default();
                job.mistake(&key, format!("this cannot be an SQL table: {message}"))
            })?;

        insert_all(source, &table, connection)?;

        let wanted: BTreeSet<_> = users.iter().flat_map(|sql| indexes::wanted(sql, &names)).collect();
        for columns in wanted {
            let index = quote(&format!("{name}: {}", columns.join(", ")));
            let columns = columns.iter().map(|column| quote(column)).collect::<Vec<_>>().join(", ");
            connection
                .execute_batch(&format!("CREATE INDEX {index} ON {table}({columns})"))
                .map_err(failure)?;
        }
        Ok(())
    }

    /// A connection to `database` that sees the tables too.
    pub fn connect(&self, database: &Database) -> Result<Handle> {
        let handle = database.connect()?;
        if let Some(file) = &self.file {
            sqlite::attach(&handle.lock(), file, "mode=ro&immutable=1", sqlite::FILE_TABLES)
                .map_err(|cause| database.failure(cause))?;
        }
        Ok(handle)
    }
}

fn insert_all(source: Source, table: &str, connection: &Connection) -> Result<()> {
    let width = source.columns().len();
    let prepare = |rows: usize| {
        let row = format!("({})", vec!["?"; width].join(", "));
        // No row can conflict, and OR IGNORE spares SQLite a journal for each statement.
        let sql = format!("INSERT OR IGNORE INTO {table} VALUES {}", vec![row; rows].join(", "));
        connection.prepare(&sql).map_err(failure)
    };
    let batch = (BATCH_VALUES / width).max(1);
    let (mut many, mut one) = (prepare(batch)?, prepare(1)?);
    let (mut reader, decoder) = source.start(&Vec::from_iter(0..width), 256 << 10)?;
    let (mut chunk, mut arena) = (Chunk::default(), Arena::new());
    while reader.read(&mut chunk)? {
        arena.reset();
        let rows = decoder.decode(&chunk, &arena);
        let mut indexes = 0..rows.len();
        while !indexes.is_empty() {
            let (insert, size) = if indexes.len() >= batch { (&mut many, batch) } else { (&mut one, 1) };
            for (position, index) in indexes.by_ref().take(size).enumerate() {
                let bound = rows.get(index).map_err(Error::clone).and_then(|values| {
                    let mut placed = values.iter().zip(position * width + 1..);
                    placed.try_for_each(|(value, place)| sqlite::bind(insert, place, *value))
                });
                bound.map_err(|error| match error.kind() {
                    ErrorKind::Row => error.during(rows.origin(index)).into_kind(ErrorKind::Failure),
                    _ => error,
                })?;
            }
            insert.raw_execute().map_err(failure)?;
        }
    }
    Ok(())
}

/// Refuses a name that the database has too: SQL would mean the database's table by it.
pub fn check_names(job: &Job, database: &Database, connection: &Connection) -> Result<()> {
    let sql = "SELECT 1 FROM main.sqlite_schema WHERE name = ? COLLATE NOCASE AND type IN ('table', 'view')";
    for name in job.tables.keys() {
        let is_written = |(_, spec): (_, &crate::job::DestinationSpec)| {
            database.is_written() && spec.table.as_ref().is_some_and(|table| table.eq_ignore_ascii_case(name))
        };
        let exists = connection.prepare_cached(sql).and_then(|mut test| test.exists([name]));
        if exists.map_err(|cause| database.failure(cause))? || job.destinations().any(is_written) {
            return Err(job
                .mistake(&["tables", name], format!("{} has a table `{name}` too", database.path().display()))
                .remedy("give the file another name"));
        }
    }
    Ok(())
}
