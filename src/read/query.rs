//! SQLite tables and queries as sources.

use std::sync::Arc;

use super::Source;
use super::batches::{Batches, Outbox, Producer};
use super::packed;
use super::spool::Spool;
use crate::data::Column;
use crate::job::{Job, Key, SourceSpec};
use crate::sqlite::{self, Connection, Database, Databases, Handle, Projection};
use crate::{ErrorKind, Result};

/// A checked statement, and all that is needed to run it on another thread.
pub(super) struct Query {
    job: Job,
    key: Vec<String>,
    label: String,
    sql: String,
    columns: Vec<Column>,
    database: Arc<Database>,
    handle: Handle,
}

impl Query {
    pub fn new(job: &Job, key: Key, spec: &SourceSpec, databases: &Databases) -> Result<Self> {
        let (name, label, sql) = match (&spec.table, &spec.query) {
            (Some(table), _) => ("table", table.clone(), format!("SELECT * FROM {}", sqlite::quote(table))),
            (_, Some(query)) => ("query", "query".into(), query.clone()),
            _ => {
                return Err(
                    job.mistake(key, "a source needs a `path`, or a `table` or `query` of a database")
                );
            }
        };
        let key = &[key, &[name]].concat();
        let path = job.database_of(&spec.database);
        let database =
            databases.get(path.ok_or_else(|| job.mistake(key, format!("a `{name}` needs a `database`")))?);
        let handle = database.connect()?;
        let columns = {
            let connection = handle.lock();
            let statement = sqlite::prepare(&connection, job, key, &sql)?;
            if !statement.readonly() || statement.column_count() == 0 {
                return Err(job.mistake(key, "a source's query must be a SELECT"));
            }
            sqlite::require_filled(&statement, job, key)?;
            sqlite::columns(&statement)
        };
        let key = key.iter().map(|name| name.to_string()).collect();
        Ok(Self { job: job.clone(), key, label, sql, columns, database, handle })
    }

    /// Has the database sort the rows by these columns, text by its UTF-8 bytes. False if it cannot.
    pub fn order_by(&mut self, columns: &[usize]) -> bool {
        let terms: Vec<String> =
            columns.iter().map(|column| format!("{} COLLATE BINARY", column + 1)).collect();
        let sql = format!(
            "SELECT * FROM ({}\n) ORDER BY {}",
            self.sql.trim_end().trim_end_matches(';'),
            terms.join(", ")
        );
        let connection = self.handle.lock();
        let encoding = connection.query_row("PRAGMA encoding", [], |row| row.get::<_, String>(0));
        let possible = encoding.is_ok_and(|encoding| encoding == "UTF-8") && connection.prepare(&sql).is_ok();
        if possible {
            self.sql = sql;
        }
        possible
    }

    /// Without `rows`, the source has only its columns.
    pub fn into_source(self, rows: bool) -> Result<Source> {
        let (label, columns) = (self.label.clone(), self.columns.clone());
        let feed = if !rows {
            Batches::new(&label, std::iter::empty())
        } else if self.database.is_written() {
            // The run is about to change the database, and needs its only connection to do so.
            let mut spool = Spool::default();
            Outbox::run(&mut |batch| spool.push(&batch), |outbox| self.run(outbox))?;
            Batches::new(&label, spool.take())
        } else {
            Batches::new(&label, Producer::new(move |outbox| self.run(outbox)))
        };
        Ok(Source::new(label, columns, Box::new(feed)))
    }

    /// Takes a plain table straight from its pages. Gives the number of rows that the statement has to
    /// pass over, or `None` if no row is left for it.
    fn copy_from_pages(&self, connection: &Connection, outbox: &mut Outbox) -> Result<Option<u64>> {
        let projection = Projection::of(connection, &self.sql, |_| true);
        let btree = projection.as_ref().and_then(|projection| self.database.btree(connection, projection));
        let (mut copied, mut sent) = (0, Ok(()));
        let is_whole = btree.and_then(|btree| {
            btree.scan(|row| {
                copied += 1;
                packed::put_row(copied, row.iter().copied().map(Ok), &mut outbox.batch);
                sent = outbox.send_if_full();
                sent.as_ref().ok().copied()
            })
        });
        sent.map(|()| is_whole.is_none().then_some(copied))
    }

    fn run(&self, outbox: &mut Outbox) -> Result<()> {
        let key: Vec<&str> = self.key.iter().map(String::as_str).collect();
        // A statement cannot go on after an error, so even a bad value ends the run.
        let failed =
            |cause| self.database.error(cause).into_kind(ErrorKind::Failure).at(self.job.place(&key));
        let connection = self.handle.lock();
        let mut statement = sqlite::prepare(&connection, &self.job, &key, &self.sql)?;
        let (mut rows, mut number) = (statement.raw_query(), 0);
        let Some(copied) = self.copy_from_pages(&connection, outbox)? else { return Ok(()) };
        while let Some(row) = rows.next().map_err(failed)? {
            number += 1;
            if number <= copied {
                continue;
            }
            let cells = (0..self.columns.len()).map(|column| sqlite::value(row, column));
            packed::put_row(number, cells, &mut outbox.batch);
            outbox.send_if_full()?;
        }
        Ok(())
    }
}
