//! The dates on which this run's rows confirmed a version without opening it.
//!
//! Take Leeds in January, Leeds in March, then York in February. The table does not show March, so
//! York would stay current, and the same input loaded again would add a version. The dates are kept
//! in a table, to be rolled back and resumed with the rows. Input in date order never reads it.

use std::sync::Arc;

use rusqlite::types::ValueRef;

use crate::Result;
use crate::sqlite::{Connection, quote};
use crate::write::table::field::{Cell, Field};
use crate::write::table::index::Scaffold;
use crate::write::table::insert::Inserter;
use crate::write::table::keyed::{Session, keep};
use crate::write::table::target::{Setup, Target, list};

pub(super) struct Sightings {
    target: Arc<Target>,
    sql_name: String,
    create: String,
    next: String,
    inserter: Inserter,
    index: Scaffold,
    /// No sighting is later than this.
    latest: Vec<u8>,
}

impl Sightings {
    /// `fields` are the key and the start of a version.
    pub fn new(setup: &Setup, target: &Arc<Target>, fields: Vec<Field>, resuming: bool) -> Self {
        let schema = if setup.job.destination.commit_every.is_some() { "main" } else { "temp" };
        let table = format!("rowpump_dates({})", target.schema.name);
        let sql_name = format!("{schema}.{}", quote(&table));
        let names: Vec<_> = fields.iter().map(|field| field.name.as_str()).collect();
        let columns =
            fields.iter().map(|field| format!("{} COLLATE {}", quote(&field.name), field.collation.name()));
        let stale = if resuming { String::new() } else { format!("DROP TABLE IF EXISTS {sql_name};") };
        let (keys, day) = (&names[..names.len() - 1], quote(names[names.len() - 1]));
        let same_key: String = keys.iter().map(|name| format!("{} = ? AND ", quote(name))).collect();
        Self {
            target: target.clone(),
            create: format!("{stale} CREATE TABLE IF NOT EXISTS {sql_name} ({})", list(columns)),
            next: format!("SELECT min({day}) FROM {sql_name} WHERE {same_key} {day} > ?"),
            index: Scaffold::new(schema, &table, &names),
            inserter: Inserter::beside(target, &sql_name, fields),
            latest: Vec::new(),
            sql_name,
        }
    }

    pub fn start(&mut self, connection: &Connection) -> Result<()> {
        self.target.run(connection, &self.create)?;
        let day = quote(&self.inserter.fields[self.inserter.fields.len() - 1].name);
        let query = format!("SELECT coalesce(max({day}), '') FROM {}", self.sql_name);
        let latest = connection.query_row(&query, [], |row| row.get::<_, String>(0));
        self.latest = latest.map_err(|cause| self.target.database.failure(cause))?.into();
        Ok(())
    }

    /// Adds a sighting of the session's key to `pending`.
    pub fn note<'a>(&mut self, session: &Session<'_, 'a>, day: &'a [u8], pending: &mut Vec<Cell<'a>>) {
        pending.extend(session.key.iter().copied().chain([ValueRef::Text(day)]).map(Some));
        if *self.latest < *day {
            day.clone_into(&mut self.latest);
        }
    }

    pub fn flush(&self, connection: &Connection, pending: &mut Vec<Cell>) -> Result<()> {
        self.inserter.drain(connection, pending)
    }

    /// The first sighting of the session's key after `day`.
    pub fn after<'a>(
        &mut self,
        session: &Session<'_, 'a>,
        day: &[u8],
        pending: &mut Vec<Cell>,
    ) -> Result<Option<&'a [u8]>> {
        if *self.latest <= *day {
            return Ok(None);
        }
        let connection = session.connection;
        self.flush(connection, pending)?;
        self.index.build(connection, &self.target)?;
        let arguments = rusqlite::params_from_iter(session.key.iter().copied().chain([ValueRef::Text(day)]));
        let found = connection
            .prepare_cached(&self.next)
            .and_then(|mut query| query.query_row(arguments, |row| Ok(keep(row.get_ref(0)?, session.arena))));
        Ok(found.map_err(|cause| self.target.database.failure(cause))?.as_bytes().ok())
    }

    pub fn rolled_back(&mut self, connection: &Connection) {
        self.index.rolled_back(connection);
    }

    pub fn finish(&self, connection: &Connection) -> Result<()> {
        self.target.run(connection, &format!("DROP TABLE IF EXISTS {}", self.sql_name))
    }
}
