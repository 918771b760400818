//! A working table of dated notes on keys. It is rolled back and resumed with the rows, and indexed
//! only once something reads it.

use std::sync::Arc;

use rusqlite::types::ValueRef;

use crate::Result;
use crate::sqlite::{Connection, quote};
use crate::write::table::field::{Cell, Field};
use crate::write::table::index::Scaffold;
use crate::write::table::insert::Inserter;
use crate::write::table::keyed::{Session, keep};
use crate::write::table::setup::Setup;
use crate::write::table::target::{Target, list};

/// Notes that are held back, to be inserted together.
pub(super) type Pending<'a> = Vec<Cell<'a>>;

pub(super) struct Diary {
    target: Arc<Target>,
    sql_name: String,
    create: String,
    inserter: Inserter,
    index: Scaffold,
    /// The SQL name of the column with a note's date.
    pub day: String,
    /// `FROM` and `WHERE` for the notes on one key.
    pub of_key: String,
}

impl Diary {
    /// `fields` are the key, the date, and whatever else a note holds.
    pub fn new(setup: &Setup, target: &Arc<Target>, subject: &str, fields: Vec<Field>) -> Self {
        let schema = if setup.job.destination.commit_every.is_some() { "main" } else { "temp" };
        let table = format!("rowpump_{subject}({})", target.schema.name);
        let sql_name = format!("{schema}.{}", quote(&table));
        let keys = setup.spec.key.len();
        let indexed: Vec<_> = fields[..=keys].iter().map(|field| field.name.as_str()).collect();
        let same_key: Vec<_> = indexed[..keys].iter().map(|name| format!("{} = ?", quote(name))).collect();
        let columns =
            fields.iter().map(|field| format!("{} COLLATE {}", quote(&field.name), field.collation.name()));
        let stale = if setup.resuming { String::new() } else { format!("DROP TABLE IF EXISTS {sql_name};") };
        Self {
            target: target.clone(),
            create: format!("{stale} CREATE TABLE IF NOT EXISTS {sql_name} ({})", list(columns)),
            day: quote(indexed[keys]),
            of_key: format!("FROM {sql_name} WHERE {}", same_key.join(" AND ")),
            index: Scaffold::new(schema, &table, &indexed),
            inserter: Inserter::beside(target, &sql_name, fields),
            sql_name,
        }
    }

    /// Creates the table. Gives the latest date in it, which only a resumed load can have.
    pub fn start(&self, connection: &Connection) -> Result<Option<String>> {
        self.target.run(connection, &self.create)?;
        let query = format!("SELECT max({}) FROM {}", self.day, self.sql_name);
        connection
            .query_row(&query, [], |row| row.get(0))
            .map_err(|cause| self.target.database.failure(cause))
    }

    pub fn flush(&self, connection: &Connection, pending: &mut Pending) -> Result<()> {
        self.inserter.drain(connection, pending)
    }

    /// The one column of `query`, whose arguments are the session's key and then `dates`.
    pub fn read<'a>(
        &mut self,
        session: &Session<'_, 'a>,
        pending: &mut Pending,
        query: &str,
        dates: &[&[u8]],
    ) -> Result<Vec<&'a [u8]>> {
        self.flush(session.connection, pending)?;
        self.index.build(session.connection, &self.target)?;
        let arguments = session.key.iter().copied().chain(dates.iter().map(|date| ValueRef::Text(date)));
        let found = session.connection.prepare_cached(query).and_then(|mut query| {
            let bytes = |row: &rusqlite::Row| Ok(keep(row.get_ref(0)?, session.arena).as_bytes()?);
            query.query_map(rusqlite::params_from_iter(arguments), bytes)?.collect()
        });
        found.map_err(|cause| self.target.database.failure(cause))
    }

    pub fn rolled_back(&mut self, connection: &Connection) {
        self.index.rolled_back(connection);
    }

    pub fn finish(&self, connection: &Connection) -> Result<()> {
        self.target.run(connection, &format!("DROP TABLE IF EXISTS {}", self.sql_name))
    }
}
