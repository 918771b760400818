//! Matches an output to its table, and creates the table if need be.

use std::sync::Arc;

use super::dimension;
use super::field::Field;
use super::schema::Schema;
use super::target::{Target, list};
use crate::data::{Column, Kind};
use crate::job::{DestinationSpec, Job, Key, TableMode};
use crate::sqlite::{Connection, Database, Databases, Tables, changes_rows, column_type, quote};
use crate::{Error, ErrorKind, Result};

/// What is at hand while a table is opened.
pub(super) struct Setup<'a> {
    pub job: &'a Job,
    pub key: Key<'a>,
    pub spec: &'a DestinationSpec,
    pub columns: &'a [Column],
    pub databases: &'a Databases,
    pub database: &'a Arc<Database>,
    pub connection: &'a Connection,
    /// Whether the rows that are there already are this load's own.
    pub resuming: bool,
}

impl Setup<'_> {
    pub fn table(&self) -> &str {
        self.spec.table.as_deref().unwrap_or_default()
    }

    pub fn mistake(&self, name: &str, message: impl Into<String>) -> Error {
        self.job.mistake_in(self.key, name, message)
    }

    /// A mistake if SQLite objects to the statement itself; otherwise the database has failed.
    fn unusable(&self, cause: rusqlite::Error) -> Error {
        let error = self.database.error(cause);
        match error.kind() {
            ErrorKind::Row => {
                self.mistake("table", format!("cannot write to `{}`: {}", self.table(), error.message()))
            }
            _ => error,
        }
    }

    /// The table, created if it is missing. One that holds rows needs a `mode`.
    pub fn target(&self) -> Result<Target> {
        let spec = self.spec;
        if self.schema()?.is_none() {
            match spec.mode {
                Some(TableMode::Dimension) => dimension::create(self)?,
                Some(TableMode::Update) => return Err(self.missing_table()),
                _ => self.create(self.definitions(None), &spec.key)?,
            }
        }
        let schema = self.schema()?.ok_or_else(|| self.missing_table())?;
        let target = Target {
            database: self.database.clone(),
            sql_name: format!("main.{}", quote(&schema.name)),
            outputs: self.columns.iter().map(|column| column.name.clone()).collect(),
            schema,
        };
        if spec.mode.is_none() && !self.resuming && self.ask(&format!("SELECT 1 FROM {}", target.sql_name))? {
            return Err(self
                .mistake("table", format!("{target} holds rows already, and the job has no `mode`"))
                .remedy("say what becomes of them: `mode` is append, replace, upsert, update or dimension"));
        }
        Ok(target)
    }

    fn schema(&self) -> Result<Option<Schema>> {
        Schema::read(self.connection, self.table()).map_err(|cause| self.database.failure(cause))
    }

    /// Whether a query has any row.
    pub fn ask(&self, query: &str) -> Result<bool> {
        let found = self.connection.prepare(query).and_then(|mut query| query.exists([]));
        found.map_err(|cause| self.database.failure(cause))
    }

    fn missing_table(&self) -> Error {
        let listed = self.connection.prepare("SELECT name FROM main.sqlite_schema WHERE type = 'table'");
        let tables: Result<Vec<String>, _> =
            listed.and_then(|mut names| names.query_map([], |row| row.get(0))?.collect());
        self.mistake("table", format!("{} has no table `{}`", self.database.path().display(), self.table()))
            .suggest(self.table(), tables.unwrap_or_default())
    }

    /// The position of the output column that the job names under `setting`.
    pub fn output(&self, setting: &str, name: &str) -> Result<usize> {
        self.columns.iter().position(|column| column.name.eq_ignore_ascii_case(name)).ok_or_else(|| {
            self.mistake(setting, format!("`{setting}` names `{name}`, which is not a column of the output"))
                .suggest(name, self.columns.iter().map(|column| &column.name))
        })
    }

    pub fn check_columns(&self) -> Result<()> {
        if self.columns.is_empty() {
            return Err(self.mistake("table", "the script gives this table no columns"));
        }
        let mut seen = foldhash::HashSet::default();
        if let Some(again) = self.columns.iter().find(|column| !seen.insert(column.name.to_ascii_lowercase()))
        {
            return Err(self
                .mistake("table", format!("the output has two columns named `{}`", again.name))
                .remedy("rename one: SQLite does not tell names apart by their case"));
        }
        let spec = self.spec;
        let lists = [
            ("key", &spec.key[..]),
            ("effective", spec.effective.as_slice()),
            ("versioned", &spec.versioned),
            ("overwrite", &spec.overwrite),
        ];
        let mut roles = vec![None; self.columns.len()];
        for (setting, names) in lists {
            for name in names {
                if let Some(first) = roles[self.output(setting, name)?].replace(setting) {
                    return Err(self.mistake(setting, format!("`{name}` is in `{first}` already")));
                }
            }
        }
        Ok(())
    }

    /// The definitions of the output's columns in a new table.
    pub fn definitions(&self, except: Option<usize>) -> Vec<String> {
        let kept = self.columns.iter().enumerate().filter(|(position, _)| Some(*position) != except);
        let define = |column: &Column| format!("{} {}", quote(&column.name), column_type(column.likely));
        kept.map(|(_, column)| define(column).trim_end().into()).collect()
    }

    pub fn create(&self, mut definitions: Vec<String>, unique: &[String]) -> Result<()> {
        if !unique.is_empty() {
            definitions.push(format!("UNIQUE ({})", list(unique.iter().map(|name| quote(name)))));
        }
        let sql = format!("CREATE TABLE main.{} (\n  {}\n)", quote(self.table()), definitions.join(",\n  "));
        self.connection.execute(&sql, []).map(drop).map_err(|cause| self.unusable(cause))
    }

    /// The table's column that the job names under `setting`, if it can be written.
    pub fn field(&self, target: &Target, setting: &str, name: &str) -> Result<Field> {
        match target.schema.field(name) {
            Some(field) if field.generated => Err(self
                .mistake(setting, format!("column `{name}` of {target} is generated, and cannot be written"))
                .remedy("leave it out of the output")),
            Some(field) => Ok(field.clone()),
            None => Err(self
                .mistake(setting, format!("{target} has no column `{name}`"))
                .suggest(name, target.schema.fields.iter().map(|field| &field.name))),
        }
    }

    /// The table's columns for those of the output, the key's first.
    pub fn fields(&self, target: &Target, except: Option<usize>) -> Result<Vec<Field>> {
        let keys: Vec<_> =
            self.spec.key.iter().map(|name| self.output("key", name)).collect::<Result<_>>()?;
        let others =
            (0..self.columns.len()).filter(|output| !keys.contains(output) && Some(*output) != except);
        let field = |output: usize| {
            let column = &self.columns[output];
            let field = self.field(target, "table", &column.name)?;
            Ok(Field { output: Some(output), expects_text: column.likely.has(Kind::Text), ..field })
        };
        keys.iter().copied().chain(others).map(field).collect()
    }

    /// Refuses a job whose every insert would fail for a column that it leaves null.
    pub fn require_filled(&self, target: &Target, filled: &[Field]) -> Result<()> {
        let schema = &target.schema;
        let needs_value = |field: &&Field| {
            field.required
                && !(field.has_default || field.generated || schema.numbers(field) || schema.has_triggers)
        };
        let is_filled = |field: &Field| filled.iter().any(|known| known.name == field.name);
        schema.fields.iter().filter(needs_value).find(|field| !is_filled(field)).map_or(Ok(()), |field| {
            let name = &field.name;
            Err(self
                .mistake(
                    "table",
                    format!("column `{name}` of {target} is NOT NULL, and is not in the output"),
                )
                .remedy("assign it in the script, or give it a DEFAULT"))
        })
    }

    /// The tables that these statements change. One that SQLite cannot prepare is a mistake.
    pub fn written_by(&self, statements: &[&str]) -> Result<Tables> {
        let mut tables = Tables::new();
        for sql in statements {
            self.connection.prepare(sql).map_err(|cause| self.unusable(cause))?;
            tables.extend(self.database.footprint(self.connection, sql)?.writes);
        }
        Ok(tables)
    }

    /// Whether a lookup or another output of the job might change the table's rows.
    pub fn is_shared(&self, target: &Target) -> Result<bool> {
        let is_here = |own: &Option<_>| {
            self.job
                .database_of(own)
                .is_some_and(|path| Arc::ptr_eq(&self.databases.get(path), self.database))
        };
        let is_target = |name: &str| name.eq_ignore_ascii_case(&target.schema.name);
        for lookup in self.job.lookups.values() {
            for sql in std::iter::once(&lookup.sql).chain(&lookup.create) {
                if changes_rows(sql) && is_here(&lookup.database) {
                    let footprint = self.database.footprint(self.connection, sql);
                    if !footprint.is_ok_and(|found| found.writes.iter().all(|(_, name)| !is_target(name))) {
                        return Ok(true);
                    }
                }
            }
        }
        let reachable = target.schema.has_parents
            || self.ask("SELECT 1 FROM main.sqlite_schema WHERE type = 'trigger'")?;
        Ok(self.job.destinations().any(|(key, other)| {
            let can_reach = other.table.as_deref().is_some_and(|name| reachable || is_target(name));
            key != self.key && can_reach && is_here(&other.database)
        }))
    }
}
